"""Runs tasks on local processes or on a Dask cluster, and outlives their deaths."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from typing import Protocol, TypeVar

from earbone.errors import EarboneError
from earbone.progress import say

Key = TypeVar("Key")
Outcome = TypeVar("Outcome")

_MOST_ON_WINDOWS = 61
_REMIND_EVERY_S = 300
_TASKS_FOR_A_WORKER = 4  # queued ahead, so that a worker never waits for the next


class Pool(Protocol):
    death: type[Exception]
    """What a task's future raises if its worker died."""

    @property
    def workers(self) -> int: ...

    def submit(self, task: Callable[[], Outcome]) -> Future[Outcome]: ...

    def close(self) -> None: ...


def _live_and_die_with_the_scan() -> None:
    def watch() -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


class Processes:
    death: type[Exception] = BrokenProcessPool

    def __init__(self, workers: int) -> None:
        self.workers = min(workers, _MOST_ON_WINDOWS) if sys.platform == "win32" else workers
        self._executor = self._start()

    def _start(self) -> Executor:
        return ProcessPoolExecutor(self.workers, multiprocessing.get_context("spawn"), _live_and_die_with_the_scan)

    def submit(self, task: Callable[[], Outcome]) -> Future[Outcome]:
        try:
            return self._executor.submit(task)
        except BrokenProcessPool:
            self._executor = self._start()
            return self._executor.submit(task)

    def close(self) -> None:
        for child in multiprocessing.active_children():  # they may be hours from the end of a file
            child.kill()
        self._executor.shutdown(cancel_futures=True)


class Cluster:
    def __init__(self, address: str) -> None:
        try:
            import distributed

            self._client = distributed.Client(address, set_as_default=False)
        except ImportError as error:
            raise EarboneError("missing_extra", "A cluster needs Dask: pip install '.[dask]'") from error
        except (OSError, ValueError) as error:
            raise EarboneError("no_scheduler", f"Cannot reach a Dask scheduler at {address}: {error}") from error
        self.death: type[Exception] = distributed.KilledWorker
        self._executor: Executor = self._client.get_executor(pure=False)
        self._remind_at = 0.0

    @property
    def workers(self) -> int:
        """Asked each time, since a cluster's workers come and go."""
        threads: int = sum(self._client.nthreads().values())
        if threads:
            self._remind_at = 0.0
        elif time.monotonic() >= self._remind_at:
            say("The cluster has no workers, so the scan is waiting. Start some, or stop it and resume later.")
            self._remind_at = time.monotonic() + _REMIND_EVERY_S
        return max(1, threads)

    def submit(self, task: Callable[[], Outcome]) -> Future[Outcome]:
        return self._executor.submit(task)

    def close(self) -> None:
        self._client.close()


def run_all(pool: Pool, tasks: Mapping[Key, Callable[[], Outcome]], if_fatal: Outcome) -> Iterator[tuple[Key, Outcome]]:
    """Each task as it is finished. Those that were under way when a worker died are tried again, one at a time."""
    waiting = deque(tasks)
    suspects = deque[Key]()
    running: dict[Future[Outcome], Key] = {}
    while waiting or suspects or running:
        if suspects and not running:
            key = suspects.popleft()
            yield key, _alone(pool, tasks[key], if_fatal)
            continue
        room = 0 if suspects else _TASKS_FOR_A_WORKER * pool.workers - len(running)
        for _ in range(min(len(waiting), room)):
            key = waiting.popleft()
            running[pool.submit(tasks[key])] = key
        for future in wait(running, timeout=5, return_when=FIRST_COMPLETED).done:
            key = running.pop(future)
            if future.cancelled():
                raise EarboneError("cluster_lost", "The cluster dropped the work. Run the scan again to resume.")
            if isinstance(future.exception(), pool.death):
                suspects.append(key)
            else:
                yield key, future.result()


def _alone(pool: Pool, task: Callable[[], Outcome], if_fatal: Outcome) -> Outcome:
    try:
        return pool.submit(task).result()
    except pool.death:
        return if_fatal
