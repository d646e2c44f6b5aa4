import numpy as np
import pytest

from earbone.audio.pcm import Pcm
from earbone.errors import FormatError
from support import RATE, encoded, noise, written

SAMPLES = np.stack([noise(0.1, seed=seed) for seed in range(3)])
TIME = np.arange(RATE) / RATE


def samples_of(pcm, chunks):
    return np.hstack([block.samples for block in pcm.blocks(chunks)])


@pytest.mark.parametrize(("encoding", "subtype"), [("s16le", "PCM_16"), ("f32le", "FLOAT")])
@pytest.mark.parametrize("container", ["WAV", "WAVEX"])
def test_wav_headers_that_agree_are_not_taken_for_samples(encoding, subtype, container):
    file = written(SAMPLES, container=container, subtype=subtype)
    found = samples_of(Pcm(RATE, 3, encoding), [file[:12], file[12:30], file[30:], file])
    np.testing.assert_allclose(found, np.tile(SAMPLES, 2), atol=2**-15)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (noise(1).tobytes(), "32-bit floats"),
        ((np.round(noise(1) * 2**15) / 2**15).tobytes(), "32-bit floats"),
        (written(noise(1), subtype="PCM_24"), "24 bit"),
        (written(noise(1), rate=48_000), "48000 Hz"),
        (written(SAMPLES), "3 channels"),
        (written(noise(1))[:30], "damaged"),
        (written(noise(1), container="FLAC"), "FLAC"),
        (encoded(noise(1), "webm", "libopus"), "WebM"),
        (encoded(noise(1), "ogg", "libopus"), "Ogg"),
        (encoded(noise(1), "mp3", "mp3"), "MP3"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_as_stated_is_refused_for_what_it_is(content, cause):
    with pytest.raises(FormatError, match=cause):
        samples_of(Pcm(RATE, 1, "s16le"), [bytes(400), content] if "float" in cause else [content])


@pytest.mark.parametrize(
    "wave",
    [
        0.4 + noise(1),
        np.random.default_rng(0).uniform(-1, 1, RATE),
        *(level * np.sign(np.sin(999 * TIME)) for level in (0.4, 0.5, 0.6, 0.99)),
        0.6 * np.sin(np.pi * RATE / 2 * TIME),
    ],
)
def test_loud_and_odd_16_bit_audio_is_not_taken_for_floats(wave):
    integers = (wave * 2**15).astype("<i2")
    np.testing.assert_array_equal(samples_of(Pcm(RATE, 1, "s16le"), [integers.tobytes()])[0] * 2**15, integers)
