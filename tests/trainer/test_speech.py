"""The default speech recipe scores the voice, and not what lies around it."""

import io

import numpy as np
import pytest
import soundfile
import torch
import transformers

import earbone
import earbone_trainer
from earbone.audio.blocks import Block
from earbone_trainer.errors import RecipeError
from support import RATE, codes, noise, server, table, written

NO_DOWNLOAD = ["mfcc-fisher-svm"]
SMALL = ["tuning.folds=2", "encoders.*.examples_per_clip=1"]


def trained(folder, data, *settings, only=NO_DOWNLOAD):
    stored = earbone_trainer.fit("cold", data, settings=[*SMALL, *settings], only=only, models=folder)
    return earbone.load("cold", stored.version, models=folder)


def samples_of(path):
    return soundfile.read(path, dtype="float32")[0]


def room(seconds, speech, under_db):
    return noise(seconds, seed=1) * 100 * speech.std() * 10 ** (-under_db / 20)


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return tmp_path_factory.mktemp("speech")


@pytest.fixture(scope="module")
def spoken(real_data, models):
    rows = [row for row in table(real_data / "emodb/labels.csv") if row["label"] in ("neutral", "anger")]
    lines = [f"{real_data / 'emodb' / row['file']},{row['label']},{row['group']}" for row in rows[::3]]
    (models / "labels.csv").write_text("\n".join(["file,label,group", *lines]))
    return trained(models, models / "labels.csv", "target.positive=anger")


@pytest.fixture(scope="module")
def utterance(real_data):
    return samples_of(real_data / "emodb/audio/03a01Nc.flac")


@pytest.mark.parametrize("place", ["before", "after", "between"])
def test_room_noise_around_the_speech_does_not_move_the_score(spoken, utterance, place):
    quiet = room(20, utterance, 37)
    parts = {"before": [quiet, utterance], "after": [utterance, quiet], "between": [utterance, quiet, utterance]}[place]
    clean = spoken.predict(utterance, RATE)
    padded = spoken.predict(np.concatenate(parts), RATE)
    assert (padded.label, padded.score) == ("neutral", pytest.approx(clean.score, abs=0.1))
    assert padded.audio.speech_s == pytest.approx((len(parts) - 1) * clean.audio.speech_s, abs=0.5)


def test_a_channel_of_hiss_is_not_scored(spoken, utterance):
    result = spoken.predict(np.stack([room(len(utterance) / RATE, utterance, 30), utterance]), RATE)
    assert [channel.score for channel in result.channels] == [None, result.score]
    assert result.score == pytest.approx(spoken.predict(utterance, RATE).score, abs=1e-5)


def test_a_short_pause_is_kept_and_a_long_one_is_not(spoken, utterance):
    def speech_s(pause_s):
        samples = np.concatenate([utterance, room(pause_s, utterance, 40), utterance])
        return spoken.predict(samples, RATE).audio.speech_s

    assert speech_s(0.3) == pytest.approx(speech_s(0) + 0.3, abs=0.1)
    assert speech_s(5) == pytest.approx(speech_s(0), abs=0.3)


def test_windows_have_the_recordings_times_whatever_the_block_size(spoken, utterance):
    samples = np.concatenate([room(32, utterance, 40), utterance, room(40, utterance, 40)])
    whole = spoken.predict(samples, RATE, windows=True)
    (window,) = whole.windows
    assert (window.start_s, window.end_s) == pytest.approx((32, 32 + len(utterance) / RATE), abs=0.3)
    blocks = [Block(part[None], RATE) for part in np.array_split(samples, 311)]
    assert spoken.predict_blocks(blocks, windows=True) == whole
    assert spoken.embed(samples, RATE).start_s.tolist() == [window.start_s]


def test_a_gap_that_is_skipped_scores_as_one_that_is_laid_out(spoken, utterance):
    sound = Block(utterance[None], RATE)
    gap = sound.gap_of(150.3)
    skipped, whole = (
        spoken.predict_blocks([sound, own, sound, own], windows=True) for own in (gap, Block(gap.samples.copy(), RATE))
    )
    assert skipped.windows == whole.windows and skipped.windows[-1].end_s > 150


def test_the_level_has_no_say(spoken, utterance):
    loud, faint = (spoken.predict(utterance * gain, RATE) for gain in (1, 1e-3))
    assert (faint.score, faint.audio.speech_s) == pytest.approx((loud.score, loud.audio.speech_s), abs=1e-3)


def test_sounds_that_are_no_voice_are_refused(spoken, real_data):
    refusals = []
    for samples in [*map(samples_of, sorted((real_data / "everyday/audio").iterdir())), noise(5), noise(5) / 300]:
        try:
            spoken.predict(samples, 44_100)
        except earbone.AudioError as error:
            refusals.append(error.code)
    assert refusals.count("no_speech") >= 0.95 * 98


def test_too_little_speech_and_too_much_noise_get_a_notice(spoken, utterance):
    def notices(samples):
        return codes(spoken.predict(samples, RATE)) - {"not_an_assessment"}

    assert notices(utterance) == set()
    assert notices(utterance[: int(0.8 * RATE)]) == {"little_speech"}
    assert notices(utterance + room(len(utterance) / RATE, utterance, 3)) == {"noisy"}


def test_the_service_refuses_an_empty_room_and_names_what_is_pretrained(spoken, utterance, models):
    with server(models) as client:
        refusal = client.post("/predict/cold", files={"file": io.BytesIO(written(noise(3)))})
        result = client.post("/predict/cold", files={"file": io.BytesIO(written(utterance))}).json()
        listed = client.get("/models").text
    assert (refusal.status_code, refusal.json()["error"]["code"]) == (422, "no_speech")
    assert 1 < result["audio"]["speech_s"] <= result["audio"]["duration_s"]
    assert '{"name":"Silero VAD","licence":"MIT"}' in listed


def test_a_bundle_of_held_vowels_scores_them_and_still_refuses_noise(real_data, tmp_path):
    rows = table(real_data / "voiced/labels.csv")
    lines = [f"{real_data / 'voiced' / row['file']},{row['label']}" for row in rows[:50]]
    (tmp_path / "labels.csv").write_text("\n".join(["file,label", *lines]))
    predictor = trained(tmp_path, tmp_path / "labels.csv")
    heard = [predictor.predict(real_data / "voiced" / row["file"]).audio for row in rows[50:]]
    assert np.mean([audio.speech_s / audio.duration_s for audio in heard]) > 0.9
    with pytest.raises(earbone.AudioError, match="No voice"):
        predictor.predict(noise(5), RATE)


def tiny(kind):
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
    layers = {"conv_dim": [8] * 7, "num_conv_pos_embeddings": 8, "num_conv_pos_embedding_groups": 2}
    return transformers.AutoModel.from_config(transformers.AutoConfig.for_model(kind, **sizes, **layers)).eval()


@pytest.mark.parametrize("kind", ["wav2vec2", "hubert", "wavlm"])
def test_a_waveform_encoder_agrees_with_transformers_at_any_length(kind, corpora, tmp_path):
    model = tiny(kind)
    model.save_pretrained(tmp_path / kind)
    (tmp_path / kind / "README.md").write_text("---\nlicense: apache-2.0\n---\n")
    settings = [f"encoders.whisper.model={tmp_path / kind}", "encoders.whisper.precision=fp32", "voice.find=false"]
    predictor = trained(tmp_path, corpora / "cold", *settings, only=["whisper-svm"])
    for seconds in (0.7, 9):
        samples = noise(seconds)
        levelled = torch.from_numpy((samples - samples.mean()) / samples.std())
        states = model(levelled[None], output_hidden_states=True).hidden_states[1][0].detach()
        expected = torch.cat([states.mean(0), states.std(0, correction=0)])
        np.testing.assert_allclose(predictor.embed(samples, RATE).clip["whisper"][:32], expected, atol=1e-3)
    card = (tmp_path / "cold" / predictor.manifest.version / "MODEL_CARD.md").read_text()
    assert any(kind in line and "apache-2.0" in line for line in card.splitlines())


def test_a_model_of_the_wrong_kind_or_with_missing_weights_is_refused(corpora, tmp_path):
    model = tiny("hubert")
    weights = {name: value for name, value in model.state_dict().items() if ".layers.1." not in name}
    model.save_pretrained(tmp_path / "partial", state_dict=weights)
    model.config.save_pretrained(tmp_path / "empty")
    transformers.BertConfig().save_pretrained(tmp_path / "text")
    for folder, cause in (("partial", "lacks 16 of its weights"), ("empty", "Cannot load"), ("text", "a bert model")):
        settings = [f"encoders.whisper.model={tmp_path / folder}", "voice.find=false"]
        with pytest.raises(RecipeError, match=cause):
            trained(tmp_path / "models", corpora / "cold", *settings, only=["whisper-svm"])
    assert not list(tmp_path.glob("models/cold/*"))
