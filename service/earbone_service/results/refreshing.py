"""Keeps a scan's tables up with its labels, without making the person wait for a large one."""

import threading
import time
from collections.abc import Callable
from pathlib import Path

from earbone.errors import EarboneError
from earbone.progress import say
from earbone_service.results.export import write_picture, write_tables
from earbone_service.results.scan_result import ScanResult

_PATIENCE_S = 0.3
_PICTURE_DELAY_S = 3


class _Chore:
    """Runs on a thread of its own. Requests that come meanwhile are all met by one more run."""

    def __init__(self, work: Callable[[], None], delay_s: float) -> None:
        self._work = work
        self._delay_s = delay_s
        self._asked = 0
        self._done = 0
        self._change = threading.Condition()
        threading.Thread(target=self._serve, daemon=True).start()

    def ask(self) -> None:
        with self._change:
            self._asked += 1
            self._change.notify_all()

    def wait(self, patience_s: float | None) -> None:
        with self._change:
            asked = self._asked
            self._change.wait_for(lambda: self._done >= asked, patience_s)

    def _serve(self) -> None:
        while True:
            with self._change:
                self._change.wait_for(lambda: self._asked > self._done)
            time.sleep(self._delay_s)
            asked = self._asked
            try:
                self._work()
            except (OSError, EarboneError) as error:
                say(f"The labels are saved, but the tables are behind: {error}")
            finally:
                with self._change:
                    self._done = asked
                    self._change.notify_all()


class Refresher:
    def __init__(self, result: ScanResult, models: Path) -> None:
        self._result = result
        self._models = models
        self._tables = _Chore(lambda: write_tables(self._current()), 0)
        self._picture = _Chore(lambda: write_picture(self._current()), _PICTURE_DELAY_S)

    def refresh(self) -> None:
        self._tables.ask()
        self._picture.ask()
        self._tables.wait(_PATIENCE_S)

    def finish(self) -> None:
        self._tables.wait(None)
        self._picture.wait(None)

    def _current(self) -> ScanResult:
        if not self._result.is_current():
            self._result = ScanResult.read(self._result.folder, self._models)
        return self._result
