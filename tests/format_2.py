"""Protected model directories and an enrolment of format 2, laid out as release 0.2.0 wrote them.

As in format_1.py the numbers are planted. Run this with release 0.2.0 on the PYTHONPATH to print the scores that
test_format_2.py expects.
"""

import hashlib
import json
import tempfile
import wave
import zlib
from functools import partial
from pathlib import Path

import numpy as np

import format_1
from format_1 import DIM, GAUSSIANS, IMPOSTORS, RATE, planted, write_voice

# The settings that release 0.2.0 added.
SETTINGS = f"""{format_1.SETTINGS} compression=0.4 cosine_relevance=2 ml_count_floor=1 dynamic_range=75 piece_minutes=10
    loud_range=20 vad_threshold=0.25 vad_least_range=3 vad_stay_frames=100 speech_only=true tone_purity=20
    noise_change=2.1 music_change=4 ubm_speaker_seconds=30 embeddings=xvector.scp in_clean_fusion=true"""
SYSTEMS = {"wide": "band_floor=0.06", "narrow": "high_freq=3000 in_clean_fusion=false"}
LENGTH, CHANNELS = GAUSSIANS * DIM, 3

write_npz = partial(format_1.write_npz, version=2)


def write_channel_space(path, is_adapted):
    axes = np.linalg.qr(planted(LENGTH, LENGTH, start=5) + 3 * np.eye(LENGTH))[0].T.astype(np.float16)
    offsets = CHANNELS + is_adapted  # An adapted space has its site's two directions, and an offset along the first.
    write_npz(
        path,
        "channel space",
        centre=0.05 * planted(LENGTH, start=6).astype(np.float32),
        channels=axes[: CHANNELS + 2 * is_adapted],
        usual_offset=0.05 * planted(offsets, start=7),
        offset_weights=2 * np.eye(offsets) + 0.2 * planted(offsets, offsets),
        basis=axes[10:30],
        voice_rank=16,
        impostors=0.2 * planted(IMPOSTORS, 20, start=8).astype(np.float32),
    )


def write_calibration(path, is_adapted):
    write_npz(
        path,
        "channel calibration",
        centres=np.zeros(2),
        scales=np.array([2, np.inf]),
        amounts=np.array([-4.0, -2, 0]),
        weights=np.array([1, 0, 0.2, 0.5, 3]),
        unrecognisable=0.01,
        half_worth_seconds=5,
        evidence_centres=planted(2, 7, start=9),
        evidence_scales=3 + planted(2, 7, start=10),
        experts=0.5 * planted(11, 3, start=11) + 3 * (np.arange(11) == 10)[:, None],
        gate=0.5 * planted(10, 4, start=12),
        unknown_channels=0.1,
        most_agreement=0.75 if is_adapted else 9.0,
        most_score=99.0,
        site_blend=0.2 * planted(2, 7, start=13),
        site_weights=np.array([1, 0.2, 0.5, 1]),
        is_adapted=is_adapted,
        slope=1.2,
        offset=0.3,
    )


def write_model(model, is_adapted):
    """Also writes an enrolment beside it, and gives its path. The UBM, U and the cohort are those of format 1."""
    format_1.write_model(model)
    write_channel_space(model / "space/final.npz", is_adapted)
    write_calibration(model / "calibration.npz", is_adapted)
    parts = format_1.PARTS["supervector"] | {"channel_space": "space"}
    files = [
        model / "calibration.npz",
        *(file for folder in set(parts.values()) for file in (model / folder).iterdir()),
    ]
    manifest = {
        "identity": "planted",
        "input": "audio",
        "calibrated": True,
        "systems": list(SYSTEMS),
        "settings": {
            name: dict(word.split("=") for word in f"{SETTINGS} {more}".split()) for name, more in SYSTEMS.items()
        },
        "parts": {name: {"pooled": parts} for name in SYSTEMS},
        "checksums": {
            str(file.relative_to(model)): f"{file.stat().st_size}-{zlib.crc32(file.read_bytes()):08x}" for file in files
        },
        "format": 2,
        "adapted": is_adapted,
    }
    checksum = hashlib.sha256(json.dumps(manifest, sort_keys=True).encode()).hexdigest()[:16]
    (model / "model.json").write_text(json.dumps(manifest | {"checksum": checksum}))
    observed = {
        "observed": 2 + planted(2 * GAUSSIANS * (1 + DIM)).astype(np.float32),
        "shapes": np.array([[1, GAUSSIANS, 1 + DIM]] * 2),
    }
    fields = {
        "vector": 0.2 * planted(2 * LENGTH, start=4).astype(np.float32),
        "speech_seconds": 12.5,
        "gender": "pooled",
    }
    write_npz(model.parent / "speaker.enrolment", "speaker's enrolment", **fields, **observed, model_identity="planted")
    return model.parent / "speaker.enrolment"


def with_beep(path):
    """Format 2 mutes the beep."""
    with wave.open(str(path)) as file:
        speech = file.readframes(file.getnframes())
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes((4000 * np.sin(0.7 * np.arange(RATE))).astype("<i2").tobytes() + speech)
    return path


def scores(directory, is_adapted):
    """Of the stored enrolment, of the same with a recording added, and of a new one, on two voices."""
    from eigenvox import Enrolment, Verifier

    stored = Enrolment.load(write_model(directory / "model", is_adapted))
    verifier, voices = Verifier(directory / "model"), [write_voice(directory / f"{n}.wav", n) for n in (110, 120, 210)]
    enrolments = stored, verifier.enroll(voices[0], add_to=stored), verifier.enroll(voices[0])
    tests = with_beep(voices[1]), voices[2]
    return [verifier.verify(enrolment, test).score for enrolment in enrolments for test in tests]


if __name__ == "__main__":
    for adapted in (False, True):
        with tempfile.TemporaryDirectory() as scratch:
            print(np.round(scores(Path(scratch), adapted), 5).tolist())
