"""A recording's time is right, or it is absent with the reason."""

from datetime import datetime

import pytest

from earbone import ParameterError
from earbone_service.archive.headers import Header, read_header
from earbone_service.timeline.clock import Clock
from support import chunk, noise, written


def assert_start(timing, expected):
    if expected.endswith("Z"):
        assert (timing.problem, timing.starts[0][1]) == (None, datetime.fromisoformat(expected).timestamp())
    else:
        assert expected in timing.problem


@pytest.mark.parametrize(
    ("name", "pattern", "zone", "expected"),
    [
        ("AMAR173.4.20190920T163858Z.wav", None, "Asia/Tokyo", "2019-09-20T16:38:58Z"),
        ("ICLISTEN_20190904T064203.250Z.wav", None, None, "2019-09-04T06:42:03.25Z"),
        *(
            (f"a_20190904T064203{stated}.wav", None, "Asia/Tokyo", "2019-09-04T13:42:03Z")
            for stated in ("-0700", "-07:00", "-07", "_UTC-7", "UTC-07:00", "_PDT", " GMT-0700")
        ),
        *(
            (f"a_20190904_064203{stated}.wav", None, "Asia/Tokyo", "2019-09-04T13:42:03Z")
            for stated in ("(-0700)", "_-0700", " -0700", " (UTC-7)", "_[PDT]", " - PDT", "_ch1_UTC-7")
        ),
        ("a_UTC_20190904_064203.wav", None, "Asia/Tokyo", "2019-09-04T06:42:03Z"),
        ("a_UTC-7_20190904_064203.wav", None, "Asia/Tokyo", "2019-09-04T13:42:03Z"),
        ("20190904_064203_local_20190904_054203_UTC.wav", None, "+01:00", "2019-09-04T05:42:03Z"),
        *((f"{site}_20190904_064203.wav", None, "+01:00", "2019-09-04T05:42:03Z") for site in ("EST", "DUTCH", "GMT2")),
        *(
            (f"20190904_064203{stated}.wav", None, "Asia/Tokyo", "2019-09-04T06:42:03Z")
            for stated in ("z", "_UTC", "UTC_2", "_Z", "+0000", "_utc-0012")
        ),
        *(
            (f"20190904_064203{other}.wav", None, "+01:00", "2019-09-04T05:42:03Z")
            for other in ("-0001", "-0012", "-1234", "-01", "-1", "_0100", "_Z1", "_Zone", "-0000")
        ),
        ("20190904_064203_CST.wav", None, "Asia/Shanghai", "2019-09-03T22:42:03Z"),
        ("20190904_064203_CST.wav", None, "UTC", "several zones"),
        ("rpi_orcasound_lab_2021_08_29_12_30_00_PDT.wav", None, None, "2021-08-29T19:30:00Z"),
        ("S4A01234_0+1_20240501$063000.wav", None, "-07:00", "2024-05-01T13:30:00Z"),
        ("2012_20240501_063000.WAV", None, "America/Vancouver", "2024-05-01T13:30:00Z"),
        ("671117353.190904064203.wav", None, "UTC", "2019-09-04T06:42:03Z"),
        ("x/2024/121/0630.wav", "%Y/%j/%H%M", "UTC", "2024-04-30T06:30:00Z"),
        ("2024-121-0630Z.wav", "%Y-%j-%H%M", "Asia/Tokyo", "2024-04-30T06:30:00Z"),
        ("2024-121-0630Z.wav", "%Y-%j-%H%MZ.wav", "Asia/Tokyo", "2024-04-30T06:30:00Z"),
        ("01-05-2024_0630_PDT.wav", "%d-%m-%Y_%H%M_PDT", "UTC", "2024-05-01T13:30:00Z"),
        ("2024-05-01T06-30-00-250Z.webm", None, "Asia/Tokyo", "2024-05-01T06:30:00.25Z"),
        ("2024-05-01 06.30.00\u202fPM.m4a", None, "UTC", "2024-05-01T18:30:00Z"),
        ("2024-05-01_12-30-00_am_PDT.wav", None, "UTC", "2024-05-01T07:30:00Z"),
        ("05-01-2024 12.30 p.m..wav", "%m-%d-%Y %H.%M", "UTC", "2024-05-01T12:30:00Z"),
        ("20240501_123000_AM12.wav", None, "UTC", "2024-05-01T12:30:00Z"),
        ("20240501_063000.WAV", None, None, "no zone"),
        ("20241103_013000.WAV", None, "America/Vancouver", "clocks change"),
        ("20241399_063000.WAV", None, "UTC", "no time"),
        ("19700103_063000.WAV", None, "UTC", "not set"),
        ("20240501_063000T.WAV", None, "UTC", "triggered"),
        ("SITE_240501_060000.x.flac", None, "UTC", "HARP"),
    ],
)
def test_times_in_names(name, pattern, zone, expected):
    assert_start(Clock(pattern, zone).timings({name: Header()})[name], expected)


def test_neighbours_tell_a_recorder_named_am_from_the_morning():
    names = ["20240501_123000_AM.wav", "20240501_133000_AM.wav"]
    assert_start(Clock(None, "UTC").timings(dict.fromkeys(names, Header()))[names[0]], "2024-05-01T12:30:00Z")


@pytest.mark.parametrize(
    "names",
    [
        ["20240401T090000_a_20240501T063000.wav", "20240401T090000_a_20240501T073000.wav"],
        ["20240401T090000_5420.240501063000.wav", "20240401T090000_5420.240501073000.wav"],
        ["a_20240501T063000_20240501T073000.wav", "a_20240501T073000_20240501T083000.wav"],
    ],
    ids=["deployment and start", "deployment and SoundTrap's", "start and end"],
)
def test_neighbours_tell_which_of_two_times_is_the_start(names):
    timings = Clock(None, "UTC").timings(dict.fromkeys(names, Header()))
    assert_start(timings[names[0]], "2024-05-01T06:30:00Z")
    assert_start(timings[names[1]], "2024-05-01T07:30:00Z")


def test_a_recorder_that_ran_through_the_skipped_hour_does_not_follow_summer_time():
    fixed = ["10/a_20240310_023000.wav", "11/a_20240311_120000.wav"]
    others = ["b_20240311_120000.wav", "b_20240310_023000Z.wav"]
    headers = dict.fromkeys(fixed + others, Header())
    timings = Clock(None, "America/Vancouver").timings(headers)
    assert_start(timings[fixed[1]], "offset from UTC")
    assert_start(timings[others[0]], "2024-03-11T19:00:00Z")
    assert_start(Clock(None, "UTC-8").timings(headers)[fixed[1]], "2024-03-11T20:00:00Z")


def test_neighbours_tell_a_counter_and_a_clock_that_was_reset():
    names = ["20240501_063000-0099.wav", "20240501_073000-0100.wav", "20000101_000010.wav"]
    timings = Clock(None, "UTC").timings(dict.fromkeys(names, Header()))
    assert_start(timings[names[1]], "2024-05-01T07:30:00Z")
    assert_start(timings[names[2]], "not set")


@pytest.mark.parametrize(
    ("name", "tag", "body", "expected"),
    [
        ("a.wav", b"guan", b"GUANO|Version: 1.0\nTimestamp: 2024-05-01T06:30:00-07:00\n", "2024-05-01T13:30:00Z"),
        ("20240501_063000.wav", b"guan", b"Timestamp: 2024-05-01 06:30:00-07:00", "2024-05-01T13:30:00Z"),
        ("20240501_064500.wav", b"guan", b"Timestamp: 2024-05-01T06:30:00Z", "2024-05-01T05:45:00Z"),
        ("a.wav", b"bext", bytes(320) + b"2024-05-0106.30.00" + bytes(264), "2024-05-01T05:30:00Z"),
        ("a.wav", b"bext", bytes(602), "no time"),
        ("5F0A.WAV", b"LIST", b"INFO Recorded at 06:30:00 01/05/2024 (UTC-7) by AudioMoth", "2024-05-01T13:30:00Z"),
        ("20240501_063000.wav", b"harp", bytes(60), "HARP"),
    ],
)
def test_times_in_headers(tmp_path, name, tag, body, expected):
    (tmp_path / name).write_bytes(written(noise(1)) + chunk(tag, body))
    assert_start(Clock(None, "UTC+1").timings({name: read_header(str(tmp_path / name))})[name], expected)


GUANO = chunk(b"guan", b"Timestamp: 2024-05-01T13:30:00Z\n")
AUDIOMOTH = chunk(b"LIST", b"INFO Recorded at 13:30:00 01/05/2024 (UTC) by AudioMoth ")
SAVED = {
    "RF64": lambda: written(noise(1), container="RF64") + GUANO,
    "audio of odd length": lambda: written(noise(1)[1:], subtype="PCM_24") + GUANO,
    "and without its padding": lambda: written(noise(1)[1:], subtype="PCM_24")[:-1] + GUANO,
    "an editor's markers": lambda: written(noise(1)) + AUDIOMOTH + chunk(b"LIST", b"adtl"),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_header_keeps_its_time_however_the_file_was_saved(tmp_path, way):
    (tmp_path / "a.wav").write_bytes(SAVED[way]())
    assert read_header(str(tmp_path / "a.wav")).starts == [(0, datetime.fromisoformat("2024-05-01T13:30:00Z"))]


@pytest.mark.parametrize(("pattern", "zone"), [("%Y%q", None), ("%H%M", None), (None, "Pacific"), (None, "+25")])
def test_a_bad_pattern_or_zone_is_refused(pattern, zone):
    with pytest.raises(ParameterError):
        Clock(pattern, zone)
