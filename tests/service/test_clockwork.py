"""A machine's events are told by their rhythm, and a duty cycle lends none to an animal's."""

import numpy as np
import pytest

from earbone_service.results.clockwork import rhythm_of
from support import run, save, sea

DAY_S = 86_400


def encounters(rng, count):
    """The starts of events in a month."""
    bouts = [start_s + np.cumsum(5 + rng.exponential(20, 150)) for start_s in rng.uniform(0, 30 * DAY_S, count)]
    return np.sort(np.concatenate(bouts)).round()


@pytest.mark.parametrize(("recorded_s", "cycle_s"), [(1, 1), (30, 60), (60, 600), (600, 3600)])
def test_calls_have_no_rhythm(recorded_s, cycle_s):
    for seed in range(20):
        starts_s = encounters(np.random.default_rng(seed), 100)
        assert rhythm_of(starts_s[starts_s % cycle_s < recorded_s]) is None


@pytest.mark.parametrize("period_s", [75, 900, 3600])
def test_a_machine_that_is_flagged_now_and_then_stands_out_among_calls(period_s):
    rng = np.random.default_rng(0)
    machine_s = rng.choice(np.arange(700) * period_s, 200, replace=False) + rng.integers(-1, 2, 200)
    starts_s = np.sort(np.r_[machine_s, encounters(rng, 10)])
    rhythm = rhythm_of(starts_s)
    assert rhythm.period_s % period_s == 0 and starts_s[rhythm.example] in machine_s


def test_a_sound_at_the_start_of_every_file_is_spoken_of(tmp_path):
    for hour in range(16):
        save(tmp_path / "site" / f"20240501T{hour:02}0000Z.wav", sea(30, [1], seed=hour))
    warning = "orca events keep to a period of 3600 s: 120 pairs do, where 0 would"
    assert warning in run("earbone", "scan", "orca", tmp_path / "site", "--out", tmp_path / "out").stderr
    run("earbone", "report", tmp_path / "out", "--out", tmp_path / "season.html")
    assert warning in (tmp_path / "season.html").read_text("utf-8")
