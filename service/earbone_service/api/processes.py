"""Further processes for short clips, most of whose scoring holds Python's interpreter lock.

They only score. The metrics, the queue and the choice of bundle stay with the service's own process.
"""

import io
import multiprocessing
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from multiprocessing.connection import Connection
from queue import Empty, LifoQueue
from typing import BinaryIO, NamedTuple

from earbone.audio.blocks import Limits
from earbone.audio.decode import decode
from earbone.bundle.store import Store
from earbone.errors import EarboneError
from earbone.malloc import keep_freed_memory
from earbone.predictor import Predictor
from earbone.result import Result
from earbone.target import Threshold

_MOST_PROCESSES = 8  # the service's own could not keep more of them busy
_SHORT_BYTES = 2**20
_SHORT = Limits(duration_s=30, channels=8, sample_rate=192_000)  # over so soon that it needs no cancelling
_SMALL_BUNDLE_BYTES = 2**24  # a large network lets go of the lock, and copies of it would only take memory


class Question(NamedTuple):
    task: str
    version: str
    threshold: Threshold | None
    windows: bool


class Processes:
    """None is started until two short clips are scored at once."""

    def __init__(self, store: Store, limits: Limits, count: int) -> None:
        self._store = store
        self._limits = Limits(
            min(limits.duration_s, _SHORT.duration_s),
            min(limits.channels, _SHORT.channels),
            min(limits.sample_rate, _SHORT.sample_rate),
        )
        self._most = min(count, _MOST_PROCESSES)
        self._idle = LifoQueue[Connection]()
        self._counting = threading.Lock()
        self._started = 0
        self._clips = 0
        """The short ones that are being scored."""

    def predict(self, question: Question, file: BinaryIO, here: Callable[[], Result]) -> Result:
        """What no other process takes or can answer is left to `here`, and so is every refusal."""
        if file.seek(0, io.SEEK_END) > _SHORT_BYTES:
            return here()
        with self._counted():
            return self._ask(question, file) or here()

    @contextmanager
    def _counted(self) -> Iterator[None]:
        """Starts a process if there are fewer than clips."""
        with self._counting:
            self._clips += 1
            if self._clips > 1 and self._started < min(self._clips, self._most):
                self._started += 1
                threading.Thread(target=self._start, daemon=True).start()
        try:
            yield
        finally:
            with self._counting:
                self._clips -= 1

    def _ask(self, question: Question, file: BinaryIO) -> Result | None:
        try:
            pipe = self._idle.get_nowait()
        except Empty:
            return None
        file.seek(0)
        content = file.read()
        try:
            pipe.send((question, content))
            result: Result | None = pipe.recv()
        except (EOFError, OSError):  # it has died, and another may take its place
            with self._counting:
                self._started -= 1
            return None
        self._idle.put(pipe)
        return result

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")
        pipe, far_end = context.Pipe()
        with suppress(EOFError, OSError):  # one that cannot start is not tried again
            with far_end:
                context.Process(target=_answer, args=(far_end, self._store, self._limits), daemon=True).start()
            pipe.recv()
            self._idle.put(pipe)


def _answer(pipe: Connection, store: Store, limits: Limits) -> None:
    """Until the service's end of the pipe closes."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    keep_freed_memory(blocks_under=2**22, in_all=2**24)  # fetching it anew for each clip takes a tenth of the time
    load = lru_cache(8)(partial(_small_bundle, store))
    result = None
    with suppress(EOFError, OSError):
        while True:
            pipe.send(result)  # the first says that it is ready
            question, content = pipe.recv()
            result = None
            with suppress(EarboneError):
                if predictor := load(question.task, question.version):
                    blocks = decode(io.BytesIO(content), limits)
                    deciding = predictor.with_threshold(question.threshold)
                    result = deciding.predict_blocks(blocks, windows=question.windows, limits=limits)


def _small_bundle(store: Store, task: str, version: str) -> Predictor | None:
    size = sum(path.stat().st_size for path in store.locate(task, version).iterdir())
    return Predictor(store.load(task, version)) if size <= _SMALL_BUNDLE_BYTES else None
