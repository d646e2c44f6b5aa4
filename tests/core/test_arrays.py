import ast
import gc
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager

import numpy as np

from earbone.arrays import read_array, read_arrays


@contextmanager
def while_parsing(interrupt):
    """Calls it in the midst of `ast.parse`, where a finaliser can let another thread run."""

    def at_a_collection(phase, details):
        if sys._getframe(1).f_code is ast.parse.__code__:
            interrupt()

    usual = gc.get_threshold()
    gc.callbacks.append(at_a_collection)
    gc.set_threshold(1)
    try:
        yield
    finally:
        gc.set_threshold(*usual)
        gc.callbacks.remove(at_a_collection)


def test_a_thread_may_read_an_array_while_another_is_part_way_through(tmp_path):
    np.save(tmp_path / "one.npy", [1, 2])
    np.savez(tmp_path / "several.npz", first=[3, 4])
    others = []

    def read_on_another_thread():
        if len(others) < 20:
            others.append(pool.submit(read_arrays, tmp_path / "several.npz"))
            wait(others, timeout=0.05)

    with ThreadPoolExecutor(1) as pool, while_parsing(read_on_another_thread):
        assert read_array(tmp_path / "one.npy").tolist() == [1, 2]
    assert all(other.result()["first"].tolist() == [3, 4] for other in others)
