"""Runs the per-file function on local processes or on a Dask cluster, and outlives their deaths."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from typing import Protocol

from earbone.errors import EarboneError
from earbone_service.archive import Recording
from earbone_service.scan.worker import Job, scan_file
from earbone_service.storage.scans import FileScores

_FILES_FOR_A_WORKER = 4  # queued ahead, so that a worker never waits for the next


class Pool(Protocol):
    death: type[Exception]
    """What a file's future raises if its worker died."""

    @property
    def workers(self) -> int: ...

    def submit(self, job: Job, path: str) -> Future[FileScores]: ...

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
        self.workers = workers
        self._executor = self._start()

    def _start(self) -> Executor:
        return ProcessPoolExecutor(self.workers, multiprocessing.get_context("spawn"), _live_and_die_with_the_scan)

    def submit(self, job: Job, path: str) -> Future[FileScores]:
        try:
            return self._executor.submit(scan_file, job, path)
        except BrokenProcessPool:
            self._executor = self._start()
            return self._executor.submit(scan_file, job, path)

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

    @property
    def workers(self) -> int:
        """Asked each time, since a cluster's workers come and go."""
        return max(1, sum(self._client.nthreads().values()))

    def submit(self, job: Job, path: str) -> Future[FileScores]:
        return self._executor.submit(scan_file, job, path)

    def close(self) -> None:
        self._client.close()


def scan_all(pool: Pool, job: Job, recordings: Iterable[Recording]) -> Iterator[tuple[Recording, FileScores]]:
    """Each file as it is finished. Those that were under way when a worker died are tried again, one at a time."""
    waiting, suspects = deque(recordings), deque[Recording]()
    running: dict[Future[FileScores], Recording] = {}
    while waiting or suspects or running:
        if suspects and not running:
            yield suspects[0], _alone(pool, job, suspects.popleft())
            continue
        for _ in range(0 if suspects else min(len(waiting), _FILES_FOR_A_WORKER * pool.workers - len(running))):
            recording = waiting.popleft()
            running[pool.submit(job, recording.path)] = recording
        for future in wait(running, timeout=5, return_when=FIRST_COMPLETED).done:
            recording = running.pop(future)
            if future.cancelled():
                raise EarboneError("cluster_lost", "The cluster dropped the work. Run the scan again to resume.")
            if isinstance(future.exception(), pool.death):
                suspects.append(recording)
            else:
                yield recording, future.result()


def _alone(pool: Pool, job: Job, recording: Recording) -> FileScores:
    try:
        return pool.submit(job, recording.path).result()
    except pool.death:
        return FileScores.failure("worker_died", "The worker died on this file, also when it was tried alone.")
