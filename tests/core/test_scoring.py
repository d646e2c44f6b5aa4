import io
import tracemalloc

import numpy as np
import pytest
import scipy.signal
import soundfile
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

from earbone import AudioError, ParameterError
from earbone.audio.blocks import Block, Limits
from earbone.audio.check import Span, check
from earbone.audio.decimate import Decimator, low_pass
from earbone.audio.health import Health
from earbone.audio.resample import resample
from earbone.errors import LimitError
from earbone.scoring.runs import cut_runs
from earbone.scoring.windows import score_run
from support import RATE, codes, example, noise, window_scores, written


def test_a_call_becomes_one_event_on_its_channel(orca):
    result = orca.predict(example(), RATE)
    (event,) = result.events
    assert 3 <= event.start_s <= 6 and 7.5 <= event.end_s <= 11
    assert (event.channel, event.score, event.label, result.label) == (2, result.score, "orca", "orca")
    assert result.channels[0].score < 0.5 < result.threshold < result.channels[1].score == result.score
    assert sum(part.weight for part in result.subsystems.values()) == pytest.approx(1)


def test_a_call_on_one_channel_of_eight_is_found(orca):
    channels = np.stack([noise(15, seed=seed) for seed in range(8)])
    channels[5] = example()[1]
    result = orca.predict(channels, RATE)
    assert [event.channel for event in result.events] == [6]
    assert result.score == orca.predict(example()[1], RATE).score


def test_calls_far_apart_are_events_of_their_own_across_runs(orca):
    result = orca.predict(np.tile(example()[1], 20), RATE)
    assert [event.start_s // 15 for event in result.events] == list(range(20))


@settings(max_examples=8)
@given(rate=st.sampled_from([8000, 16_000, 22_050, 44_100, 48_000]), size=st.integers(50, 70_000))
def test_block_size_does_not_change_a_score(orca, rate, size):
    samples = soxr.resample(example()[1], RATE, rate)[None, : int(11.3 * rate)]
    samples[:, 2 * rate : int(2.7 * rate)] = 0
    samples[:, 9 * rate] = np.nan
    blocks = (Block(samples[:, start : start + size], rate) for start in range(0, samples.shape[1], size))
    pieces, whole = orca.predict_blocks(blocks, windows=True), orca.predict(samples, rate, windows=True)
    np.testing.assert_allclose(window_scores(pieces), window_scores(whole), atol=1e-6)
    assert (pieces.audio, pieces.notices) == (whole.audio, whole.notices)


@pytest.mark.parametrize("piece_s", [0.3, 4])
def test_a_short_run_scores_as_a_long_one(orca, piece_s):
    model = orca.manifest.model

    def fused(pieces):
        runs = list(cut_runs(pieces, model.embedder.grid, model.embedder.context, eager=True))
        assert len(runs) >= min(len(pieces), 10) - 1
        return np.concatenate([score_run(model, run).fused for run in runs], axis=1)

    np.testing.assert_allclose(fused(np.array_split(example(), 15 // piece_s, axis=1)), fused([example()]), atol=1e-4)


def test_threads_do_not_change_a_result(orca):
    samples = np.tile(example()[1], 20)
    assert orca.predict(samples, RATE, windows=True, threads=3) == orca.predict(samples, RATE, windows=True)


@pytest.mark.parametrize("gain", [1e-6, 0.013, -1, 3e4])
def test_level_does_not_change_a_score(orca, gain):
    usual, other = (orca.predict(example()[1] * g, RATE, windows=True) for g in (1, gain))
    np.testing.assert_allclose(window_scores(other), window_scores(usual), atol=0.01)


@pytest.mark.parametrize("rate", [8000, 11_025, 44_100, 96_000, 384_000])
def test_the_call_is_found_at_any_sample_rate(orca, rate):
    result = orca.predict(soxr.resample(example()[1], RATE, rate), rate)
    assert len(result.events) == 1
    assert (result.audio.duration_s, result.audio.sample_rate) == (15, rate)
    assert ("low_sample_rate" in codes(result)) == (rate < 16_000)


@pytest.mark.parametrize(("seconds", "spans"), [(0.1, [(0, 0.1)]), (3, [(0, 3)]), (4.5, [(0, 3), (1, 4), (2, 4.5)])])
@pytest.mark.parametrize("rate", [8000, 44_100])
def test_windows_cover_the_clip(orca, seconds, spans, rate):
    result = orca.predict(noise(seconds, rate), rate, windows=True)
    assert [(window.start_s, window.end_s) for window in result.windows] == spans
    assert result.audio.analysed_s == seconds
    assert result.label == "noise"


@pytest.mark.parametrize(
    ("filler", "code"), [(0, "silence"), (0.25, "silence"), (np.nan, "unreadable"), (np.inf, "unreadable")]
)
def test_what_is_not_sound_is_not_analysed(orca, filler, code):
    samples = noise(15, 48_000)
    samples[5 * 48_000 : 10 * 48_000] = filler
    result = orca.predict(samples, 48_000, windows=True)
    assert [window.start_s for window in result.windows if window.score is None] == [5, 6, 7]
    assert (result.audio.duration_s, result.audio.analysed_s, codes(result)) == (15, 10, {code})
    assert not result.events


def test_a_dead_channel_has_no_score(orca):
    result = orca.predict(np.stack([np.zeros(15 * RATE), example()[1]]), RATE)
    assert [channel.score for channel in result.channels] == [None, result.score]
    assert [notice.message for notice in result.notices] == ["Channel 1 is silent and was left out."]


def test_clipping_gets_a_notice_and_full_scale_does_not(orca):
    assert codes(orca.predict((noise(3) * 100).clip(-1, 1), RATE)) == {"clipping"}
    assert not orca.predict(noise(3) / np.abs(noise(3)).max(), RATE).notices


@pytest.mark.parametrize(("subtype", "endian"), [("PCM_24", "LITTLE"), ("PCM_32", "LITTLE"), ("PCM_16", "BIG")])
def test_samples_that_are_read_in_the_wrong_format_get_a_notice(orca, subtype, endian):
    raw = io.BytesIO()
    soundfile.write(raw, noise(2), RATE, subtype, endian, "RAW")
    assert codes(orca.predict(np.frombuffer(raw.getvalue(), "<i2"), RATE)) == {"garbled"}


@pytest.mark.parametrize("pitch_hz", [1000, 3999, 7000])
def test_a_tone_at_full_scale_is_not_garbled(orca, pitch_hz):
    assert "garbled" not in codes(orca.predict(np.sin(2 * np.pi * pitch_hz * np.arange(RATE) / RATE), RATE))


def test_the_format_may_change_midway(orca):
    blocks = [Block(noise(5, 8000)[None], 8000), Block(example(), RATE), Block(noise(5, 48_000)[None], 48_000)]
    result = orca.predict_blocks(blocks)
    (event,) = result.events
    assert (result.audio.duration_s, result.audio.channels, event.channel) == (25, 2, 2)
    assert event.start_s == orca.predict(example(), RATE).events[0].start_s + 5


def test_samples_in_any_usual_form_agree(orca):
    integers = (example() * 2**15).astype(np.int16)
    expected = orca.predict(io.BytesIO(written(integers)))
    for samples in (integers, integers.T, integers / 2**15, integers.astype(np.int32) << 16):
        assert orca.predict(samples, RATE) == expected
    unscaled = orca.predict(integers.tolist(), RATE)  # Python's integers have no full scale, so their level differs
    assert [c.score for c in unscaled.channels] == pytest.approx([c.score for c in expected.channels], abs=0.01)


def test_the_callers_samples_are_left_as_they_were(orca):
    samples = noise(3)
    samples[100] = np.nan
    orca.predict(samples, RATE)
    assert np.isnan(samples).sum() == 1 and np.array_equal(samples[101:], noise(3)[101:])


@pytest.mark.parametrize(
    ("samples", "rate", "code"),
    [
        (np.zeros(RATE), RATE, "nothing_to_analyse"),
        (np.full(RATE, np.nan), RATE, "nothing_to_analyse"),
        (noise(0.05), RATE, "too_short"),
        (np.zeros(0), RATE, "too_short"),
        (noise(1), 16, "sample_rate_too_low"),
        (noise(1), 0, "sample_rate_too_low"),
        (noise(1), 44.1, "invalid_samples"),
        (np.zeros((2, 2, 2)), RATE, "invalid_samples"),
        (np.ones((100, 2000)), RATE, "too_many_channels"),
    ],
)
def test_unusable_samples_are_refused(orca, samples, rate, code):
    with pytest.raises(AudioError) as refusal:
        orca.predict(samples, rate)
    assert refusal.value.code == code


def test_unusable_parameters_are_refused(orca):
    with pytest.raises(ParameterError, match="sample_rate"):
        orca.predict(noise(1))
    with pytest.raises(ParameterError, match="from 0 to 1"):
        orca.predict(noise(1), RATE, threshold=float("nan"))


def test_a_threshold_of_the_callers_own(orca):
    result = orca.predict(noise(10), RATE, threshold=0)
    assert [(event.start_s, event.end_s) for event in result.events] == [(0, 10)]
    assert (result.threshold, result.label) == (0, "orca")


def test_an_endless_stream_is_stopped_at_the_limit():
    def endless():
        while True:
            yield Block(np.zeros((1, RATE), np.float32), RATE)

    with pytest.raises(LimitError, match="60 s"):
        list(check(endless(), Health(), Limits(duration_s=60)))


def test_checking_and_resampling_are_steps_of_their_own():
    samples = noise(2, 48_000)[None]
    samples[:, 48_000:72_000] = np.nan
    checked = list(check([Block(samples, 48_000)], Health()))
    assert np.array_equal(np.concatenate([block.samples for block in checked], axis=1), np.nan_to_num(samples))
    assert [span for block in checked for span in block.unusable] == [Span(0, 48_000, 72_000)]
    expected = soxr.resample(np.nan_to_num(samples[0]), 48_000, RATE)
    expected[RATE : RATE + RATE // 2] = np.nan
    np.testing.assert_allclose(np.concatenate(list(resample(checked, RATE)), axis=1)[0], expected, atol=1e-7)


@settings(max_examples=25)
@given(factor=st.integers(2, 24), length=st.integers(0, 40_000), size=st.integers(100, 40_000))
def test_decimating_is_scipys_whatever_the_block_size(factor, length, size):
    samples = noise(3)[:length]

    def decimated(size):
        decimator = Decimator(factor)
        pieces = [decimator.resample_chunk(samples[start : start + size], False) for start in range(0, length, size)]
        return np.concatenate([*pieces, decimator.resample_chunk(samples[:0], True)])

    found = decimated(size)
    assert np.array_equal(found, decimated(40_000)) and abs(len(found) - length / factor) <= 0.5
    expected = scipy.signal.resample_poly(np.pad(samples, (0, 1)), 1, factor, window=low_pass(factor))
    np.testing.assert_allclose(found, expected[: len(found)], atol=1e-6)


@pytest.mark.parametrize("factor", [2, 3, 24])
def test_the_short_filter_is_flat_and_keeps_aliases_out(factor):
    share_of_band, response = scipy.signal.freqz(low_pass(factor), worN=8192, fs=2 * factor)
    np.testing.assert_allclose(np.abs(response[share_of_band < 0.75]), 1, atol=1e-3)
    assert np.abs(response[share_of_band > 2 - 0.93]).max() < 1e-4


def test_the_short_filter_scores_a_call_as_soxr_does(orca):
    samples = soxr.resample(example()[1], RATE, 48_000)
    decimated, plain = (orca.predict(*audio, windows=True) for audio in ((samples, 48_000), (example()[1], RATE)))
    np.testing.assert_allclose(window_scores(decimated), window_scores(plain), atol=0.05)


def test_blocks_are_not_kept(orca):
    def peak(minutes):
        block = Block(noise(6)[None], RATE)
        tracemalloc.start()
        orca.predict_blocks(block for _ in range(10 * minutes))
        highest = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return highest

    assert peak(20) < 1.1 * peak(7)


@pytest.mark.parametrize("rate", [8000, 16_000, 44_100])
def test_a_gap_that_is_skipped_scores_as_one_that_is_laid_out(orca, rate):
    sound = Block(np.stack([noise(7.31, rate, seed) for seed in (1, 2)]), rate)
    gap = sound.gap_of(300.77)
    laid_out = Block(gap.samples.copy(), rate)
    skipped, whole = (orca.predict_blocks([own, sound, own, sound, own], windows=True) for own in (gap, laid_out))
    np.testing.assert_allclose(window_scores(skipped), window_scores(whole), atol=0.01)  # soxr rounds otherwise
    assert (skipped.audio, skipped.notices) == (whole.audio, whole.notices)
