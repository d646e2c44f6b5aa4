"""Says where a long run is, and how much of it is left.

A run is a list of steps, each with a rough cost. The finished steps tell how long a unit of cost takes here.
"""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple, Self

from earbone.progress import say

_SAY_EVERY_S = 30
_current: ContextVar["RunProgress | None"] = ContextVar("run_progress", default=None)


class Step(NamedTuple):
    name: str
    """Steps of one name work at one pace."""
    cost: float


class RunProgress:
    def __init__(self, steps: Sequence[Step]) -> None:
        self._steps = steps
        self._took_s: list[float] = []
        self._step_started = time.monotonic()
        self._share_done = 0.0
        self._finished = threading.Event()

    def __enter__(self) -> Self:
        self._token = _current.set(self)
        threading.Thread(target=self._keep_saying, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._finished.set()
        _current.reset(self._token)

    def state(self) -> str | None:
        """None once every step is done."""
        done = len(self._took_s)
        if done == len(self._steps):
            return None
        where = f"Step {done + 1} of {len(self._steps)}, {self._steps[done].name}"
        left_s = self._left_s(done)
        return f"{where}." if left_s is None else f"{where}. Roughly {_rough(left_s)} left of the whole run."

    def _left_s(self, done: int) -> float | None:
        """None until there is a pace to go by."""
        in_step_s = time.monotonic() - self._step_started
        took_s = self._took_s[:done]
        if self._share_done:
            took_s.append(in_step_s / self._share_done)
        timed = [(step, seconds) for step, seconds in zip(self._steps, took_s, strict=False) if step.cost]
        if not timed:
            return None
        usual_pace = sum(seconds for _, seconds in timed) / sum(step.cost for step, _ in timed)
        paces = {step.name: seconds / step.cost for step, seconds in timed}
        current_s, *later_s = (step.cost * paces.get(step.name, usual_pace) for step in self._steps[done:])
        return max(0, current_s - in_step_s) + sum(later_s)

    def _keep_saying(self) -> None:
        while not self._finished.wait(_SAY_EVERY_S):
            if state := self.state():
                say(state)


@contextmanager
def next_step() -> Iterator[None]:
    """Times the next step of the run that is under way, if there is one."""
    run = _current.get()
    if run:
        run._step_started = time.monotonic()
    yield
    if run:
        run._share_done = 0.0
        run._took_s.append(time.monotonic() - run._step_started)


def set_share_done(share: float) -> None:
    """Of the current step."""
    if run := _current.get():
        run._share_done = share


def _rough(seconds: float) -> str:
    if seconds < 2 * 3600:
        return f"{max(1, round(seconds / 60))} min"
    return f"{seconds / 3600:.1f} h"
