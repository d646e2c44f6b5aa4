import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from earbone_trainer.cache import Cache, digest
from support import ROOT


def test_the_cache_is_cut_to_its_limit_oldest_first(tmp_path):
    cache = Cache(tmp_path, limit_bytes=250)
    paths = [cache.file(digest(index), lambda file: file.write(bytes(100))) for index in range(3)]
    os.utime(paths[1], (0, 0))
    (stranger := paths[0].with_name("not ours")).write_bytes(bytes(999))
    cache.prune()
    assert stranger.exists()
    assert [path.exists() for path in paths] == [True, False, True]


@pytest.mark.parametrize(
    "harm", [lambda content: b"", lambda content: content[:-8], lambda content: content[:-1] + b"x"]
)
def test_a_damaged_entry_is_computed_again(tmp_path, harm):
    cache = Cache(tmp_path, 2**20)
    cache.array(digest("key"), lambda: np.arange(9))
    assert cache.array(digest("key"), pytest.fail).tolist() == list(range(9))
    (entry,) = tmp_path.glob("*/*/*")
    entry.write_bytes(harm(entry.read_bytes()))
    assert Cache(tmp_path, 2**20).array(digest("key"), lambda: np.arange(9)).tolist() == list(range(9))


def test_no_entry_outlives_the_code_that_computed_it(tmp_path):
    for package in ("core/earbone", "trainer/earbone_trainer"):
        shutil.copytree(ROOT / package, tmp_path / os.path.basename(package))

    def cached(value):
        script = f"from earbone_trainer.cache import *; print(Cache(Path('cache'), 0).array(digest(), lambda: {value}))"
        return int(subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path))

    assert (cached(1), cached(2)) == (1, 1)
    with (tmp_path / "earbone" / "frontends" / "decibels.py").open("a") as source:
        source.write("CHANGED = True\n")
    assert cached(3) == 3
