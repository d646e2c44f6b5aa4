import io
import struct
from functools import cache, partial

import av
import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from earbone import AudioError
from earbone.audio.blocks import Block, Limits
from earbone.audio.decode import decode
from earbone.audio.ffmpeg import decode_stream
from support import RATE, chunk, codes, encoded, example, noise, window_scores, written

PCM = (example()[1] * 2**15).astype(np.int16)
SAMPLES = (PCM / 2**15).astype(np.float32)
WAV = written(PCM)
FMT, DATA = WAV[12:36], WAV[36:]


def riff(*chunks):
    return chunk(b"RIFF", b"WAVE" + b"".join(chunks))


def stating(size):
    return WAV[:40] + struct.pack("<I", size) + WAV[44:]


def shortened(content):
    return content[: len(content) * 2 // 3]


def holed(content):
    start = len(content) // 5
    return content[:start] + bytes(6000) + content[start + 6000 :]


@cache
def lossy(container, codec):
    return encoded(SAMPLES, container, codec)


def rf64_stating(size):
    content = written(PCM, container="RF64")
    return content[:28] + struct.pack("<Q", size) + content[36:]


def big_endian(samples):
    soundfile.write(buffer := io.BytesIO(), samples, RATE, format="WAV", endian="BIG")
    return buffer.getvalue()


def after_a_power_loss(write, samples_stated):
    """The header of a shorter recording, with all of the audio."""
    whole, early = write(PCM), write(PCM[:samples_stated])
    header_bytes = len(early) - 2 * samples_stated
    return early[:header_bytes] + whole[header_bytes:]


def w64_of_unknown_size():
    """As FFmpeg leaves it when it is killed."""
    content = written(PCM, container="W64")
    audio = len(content) - PCM.nbytes
    return content[:16] + b"\xff" * 8 + content[24 : audio - 8] + struct.pack("<Q", 2**63 - 1) + content[audio:]


def joined(write):
    """As `cat` does it. The call lies across the second join."""
    return b"".join(map(write, np.split(PCM, [2 * RATE + 1, 7 * RATE])))


CHUNKED = {name: partial(written, container=name) for name in ("WAV", "RF64", "W64", "AIFF", "CAF")} | {
    "RIFX": big_endian
}
W64_MARKERS = bytes.fromhex("5662f7ab2d39d21186c700c04f8edb8a") + struct.pack("<Q", 64) + bytes(40)

SAME = {
    **{f"joined {name}": partial(joined, write) for name, write in CHUNKED.items()},
    "joined, with tags and odd lengths": lambda: joined(
        lambda pcm: written(pcm, subtype="PCM_24") + chunk(b"LIST", b"odd")
    ),
    "joined, with padding": lambda: joined(lambda pcm: written(pcm, subtype="PCM_24") + bytes(467)),
    "joined alac": lambda: joined(lambda pcm: encoded(pcm.astype(np.float32) / 2**15, "ipod", "alac", to_rate=RATE)),
    "joined wma": lambda: joined(lambda pcm: encoded(pcm.astype(np.float32) / 2**15, "asf", "pcm_s16le", to_rate=RATE)),
    "big-endian": lambda: big_endian(PCM),
    "w64 with markers": lambda: written(PCM, container="W64") + W64_MARKERS,
    "24-bit": lambda: written(PCM, subtype="PCM_24"),
    "double": lambda: written(SAMPLES, subtype="DOUBLE"),
    "float far over full scale": lambda: written(SAMPLES * 2**15, subtype="FLOAT"),
    **{
        name: lambda name=name: written(PCM, container=name)
        for name in ("WAVEX", "RF64", "W64", "AIFF", "CAF", "AU", "NIST", "FLAC")
    },
    "alac": lambda: encoded(SAMPLES, "ipod", "alac", to_rate=RATE),
    "latin-1 title": lambda: written(PCM, container="AIFF").replace(b"SSND", b"NAME\0\0\0\4K\xf8geSSND", 1),
    "chunks before": lambda: riff(chunk(b"bext", bytes(603)), FMT, DATA),
    "chunks after": lambda: riff(FMT, DATA, chunk(b"guan", b"odd"), chunk(b"LIST", bytes(9000))),
    "a tag after": lambda: WAV + b"TAG" + b"x" * 125,
    "padding after": lambda: WAV + bytes(468),
    "unknown size": lambda: stating(0xFFFFFFFF),
    "w64 of unknown size": w64_of_unknown_size,
    "size with the header": lambda: stating(len(WAV)),
    "opposite polarities": lambda: written(np.stack([PCM, -PCM])),
}
LOSSY = {
    "mp3": lambda: lossy("mp3", "mp3"),
    "mp3 with no length": lambda: encoded(SAMPLES, "mp3", "mp3", write_xing="0"),
    "m4a": lambda: lossy("ipod", "aac"),
    "adts": lambda: lossy("adts", "aac"),
    "hls segment": lambda: lossy("mpegts", "aac"),
    "opus": lambda: lossy("ogg", "libopus"),
    "webm": lambda: lossy("webm", "libopus"),
    "mu-law": lambda: written(PCM, subtype="ULAW"),
    "adpcm": lambda: written(PCM, subtype="IMA_ADPCM"),
    "offset": lambda: written(SAMPLES / 2 + 0.3),
    "joined mp3": lambda: b"".join(encoded(part, "mp3", "mp3") for part in np.split(SAMPLES, [3 * RATE])),
    "joined ogg": lambda: b"".join(
        written(part, container="OGG", subtype="VORBIS") for part in np.split(SAMPLES, [3 * RATE])
    ),
    "segments that change format": lambda: (
        encoded(SAMPLES[: 3 * RATE], "mpegts", "aac", to_rate=44_100)
        + encoded(example()[::-1, 3 * RATE :], "mpegts", "aac")
    ),
}
PARTIAL = {  # the file, its notice, and the seconds that it still covers
    "size 0": (lambda: stating(0), "header_repaired", 15),
    "stale size": (lambda: stating(2 * RATE), "header_repaired", 15),
    "stale RF64": (lambda: rf64_stating(2 * RATE), "header_repaired", 15),
    **{
        f"{name} that states {count} samples": (partial(after_a_power_loss, write, count), "header_repaired", 15)
        for name, write in CHUNKED.items()
        for count in (0, 2 * RATE)
    },
    **{f"cut {name}": (lambda write=write: shortened(write(PCM)), "truncated", 10) for name, write in CHUNKED.items()},
    "aiff with no sizes": (
        lambda: b"FORM" + bytes(4) + after_a_power_loss(CHUNKED["AIFF"], 0)[8:],
        "header_repaired",
        15,
    ),
    "joined to a broken file": (lambda: WAV + WAV[:30], "damaged", 15),
    "zero tail": (lambda: shortened(WAV).ljust(len(WAV), b"\0"), "silence", 15),
    "cut flac": (lambda: shortened(written(PCM, container="FLAC")), "truncated", 10),
    "cut mp3": (lambda: shortened(lossy("mp3", "mp3")), "truncated", 10),
    "cut ogg": (lambda: shortened(lossy("ogg", "libopus")), "truncated", 10),
    "hole in flac": (lambda: holed(written(PCM, container="FLAC")), "unreadable", 15),
    "hole in ts": (lambda: holed(lossy("mpegts", "aac")), "unreadable", 15),
}
REFUSED = {
    "empty": (b"", "empty"),
    "header only": (WAV[:44], "lasts 0.000 s"),
    "header cut": (WAV[:30], "header is damaged"),
    "headers alone": (written(PCM[:0]) * 5000, "next to no audio"),
    "zeros": (bytes(5000), "blank"),
    "raw samples": (WAV[44:], "need a header"),
    "web page": (b"<html>Not found</html>", "web page"),
    "macOS twin": (b"\0\5\x16\7" + bytes(100), "macOS"),
}


@pytest.fixture(scope="module")
def reference(orca):
    return orca.predict(PCM, RATE, windows=True)


@pytest.mark.parametrize("form", SAME)
def test_lossless_forms_give_the_same_scores(orca, reference, form):
    result = orca.predict(io.BytesIO(SAME[form]()), windows=True)
    np.testing.assert_allclose(window_scores(result), window_scores(reference), atol=1e-3)
    assert not result.notices


@pytest.mark.parametrize("form", LOSSY)
def test_lossy_forms_give_the_same_length_and_event(orca, reference, form):
    result = orca.predict(io.BytesIO(LOSSY[form]()))
    (event,) = result.events
    assert result.audio.duration_s == pytest.approx(15, abs=0.15)
    assert event.start_s == pytest.approx(reference.events[0].start_s, abs=1)
    assert result.score == pytest.approx(reference.score, abs=0.05)


@pytest.mark.parametrize("form", PARTIAL)
def test_damaged_files_are_scored_at_the_right_times_with_a_notice(orca, reference, form):
    make, code, seconds = PARTIAL[form]
    result = orca.predict(io.BytesIO(make()))
    assert code in codes(result)
    assert result.audio.duration_s == pytest.approx(seconds, abs=0.08 if seconds == 15 else 1.1)
    assert result.events[0].start_s == pytest.approx(reference.events[0].start_s, abs=1)


@pytest.mark.parametrize("form", REFUSED)
def test_other_files_are_refused_for_what_they_are(orca, form):
    content, cause = REFUSED[form]
    with pytest.raises(AudioError, match=cause):
        orca.predict(io.BytesIO(content))


@pytest.mark.parametrize(
    "text", ["#EXTM3U\n#EXT-X-TARGETDURATION:20\n#EXTINF:15,\n{}\n#EXT-X-ENDLIST\n", "ffconcat version 1.0\nfile {}\n"]
)
@pytest.mark.parametrize("prefix", [b"", b"ID3\4\0\0\0\0\0\0"])
def test_a_file_cannot_make_us_open_another(orca, tmp_path, text, prefix):
    (tmp_path / "private.ts").write_bytes(lossy("mpegts", "aac"))
    (tmp_path / "list.m3u8").write_bytes(prefix + text.format("private.ts").encode())
    with pytest.raises(AudioError):
        orca.predict(tmp_path / "list.m3u8")


@pytest.mark.parametrize("name", ["a.raw", "a.mp3", "no extension", "concat:a|b.flac"])
@pytest.mark.parametrize("container", ["WAV", "FLAC"])
def test_the_name_of_a_file_means_nothing(orca, reference, tmp_path, name, container):
    (tmp_path / name).write_bytes(written(PCM, container=container))
    assert orca.predict(tmp_path / name).score == reference.score


@pytest.mark.parametrize("container", ["WAV", "FLAC"])
def test_a_stated_length_past_the_limit_is_refused_before_any_block(container):
    with pytest.raises(AudioError, match="limit of 10 s"):
        next(decode(io.BytesIO(written(PCM, container=container)), Limits(duration_s=10)))


@pytest.mark.parametrize("container", ["WAV", "FLAC"])
def test_a_read_that_fails_is_not_the_end_of_the_file(orca, container):
    class FailingDisk(io.BytesIO):
        def read(self, size=-1):
            if 100_000 < self.tell() < len(self.getvalue()) - 20_000:
                raise OSError(5, "Input/output error")
            return super().read(size)

    with pytest.raises(AudioError, match="Input/output error"):
        orca.predict(FailingDisk(written(PCM, container=container)))


@pytest.mark.parametrize("container", ["WAV", "FLAC", "AIFF"])
@pytest.mark.parametrize("skip_s", [0.01, 0.3, 6, 11.37, 15, 99])
def test_skipping_leaves_the_rest_in_its_place(container, skip_s):
    content = written(example() / 30, container=container)
    whole, skipped = (
        np.concatenate([block.samples for block in decode(io.BytesIO(content), skip_s=start_s)], axis=1)
        for start_s in (0, skip_s)
    )
    assert np.array_equal(skipped[:, int(skip_s * RATE) :], whole[:, int(skip_s * RATE) :])
    assert skipped.shape == whole.shape


@pytest.mark.parametrize("container", ["WAV", "FLAC"])
def test_what_is_skipped_comes_as_a_gap_and_is_not_decoded(container):
    first, *rest = decode(io.BytesIO(written(example() / 30, container=container)), skip_s=11.37)
    assert first.is_gap and 10 < first.duration_s <= 11.37
    assert np.isnan(first.samples).all()
    assert rest and not any(block.is_gap for block in rest)


def test_skipping_counts_across_joined_files():
    blocks = [block for block in decode(io.BytesIO(joined(written)), skip_s=8) if isinstance(block, Block)]
    samples = np.concatenate([block.samples[0] for block in blocks])
    assert np.isnan(samples[: 8 * RATE - 1]).all()
    np.testing.assert_array_equal(samples[8 * RATE :], SAMPLES[8 * RATE :])


@pytest.mark.parametrize("bytes_at_a_time", [1, 13, 4096, 2**20])
def test_a_stream_of_joined_files_keeps_every_sample(bytes_at_a_time):
    parts = np.split(PCM[:9000], [3001, 5000])
    pipe = io.BytesIO(b"".join(written(np.stack([part] * 3), subtype="PCM_24") for part in parts))
    blocks = decode_stream(lambda size: pipe.read(min(size, bytes_at_a_time)))
    np.testing.assert_array_equal(np.concatenate([block.samples[2] for block in blocks]), SAMPLES[:9000])


def test_tracks_that_were_not_scored_are_named(orca):
    with av.open(buffer := io.BytesIO(), "w", "matroska") as output:
        for stream in [output.add_stream("pcm_s16le", RATE, layout="mono") for _ in range(2)]:
            frame = av.AudioFrame.from_ndarray(PCM[None], "s16", "mono")
            frame.sample_rate, frame.pts = RATE, 0
            output.mux([*stream.encode(frame), *stream.encode(None)])
    [notice] = orca.predict(buffer).notices
    assert notice.code == "other_tracks" and "first of 2" in notice.message


def test_a_missing_file_is_named(orca, tmp_path):
    with pytest.raises(AudioError, match=r"absent\.wav"):
        orca.predict(tmp_path / "absent.wav")


@cache
def brief_files():
    pcm = [written(PCM[:8000], container=name) for name in ("WAV", "WAVEX", "RF64", "W64", "AIFF", "CAF", "FLAC")]
    forms = [("mp3", "mp3"), ("ipod", "aac"), ("ogg", "libopus"), ("webm", "libopus"), ("mpegts", "aac")]
    return pcm + [encoded(SAMPLES[:8000], *form) for form in forms]


@settings(max_examples=400)
@given(
    form=st.integers(0, 11),
    changes=st.lists(st.tuples(st.integers(0, 120), st.binary(min_size=1, max_size=4)), max_size=3),
    length=st.none() | st.integers(0, 3000),
)
def test_any_header_gives_a_result_or_our_own_error(orca, form, changes, length):
    content = bytearray(brief_files()[form][:length])
    for place, replacement in changes:
        content[place : place + len(replacement)] = replacement
    try:
        result = orca.predict_blocks(decode(io.BytesIO(content)), limits=Limits(duration_s=120))
    except AudioError as error:
        assert error.message
    else:
        assert 0 <= result.score <= 1


def test_silence_past_an_understated_end_is_not_searched_for_tags():
    class Counting(io.BytesIO):
        reads = 0

        def read(self, size=-1):
            self.reads += 1
            return super().read(size)

    content = bytearray(written(np.r_[noise(1), np.zeros(60 * RATE)]))
    content[40:44] = (40_000).to_bytes(4, "little")
    file = Counting(content)
    assert sum(block.duration_s for block in decode(file) if isinstance(block, Block)) == pytest.approx(61)
    assert file.reads < 1000
