"""A model directory and an enrolment of format 1, laid out as release 0.1.0 wrote them.

Their numbers are planted, so no model or audio has to be stored. This file uses nothing of eigenvox.
Run it with release 0.1.0 on the PYTHONPATH to print the scores that test_format_1.py expects.
"""

import hashlib
import json
import struct
import tempfile
import wave
import zipfile
from pathlib import Path

import numpy as np

RATE, GAUSSIANS, DIM, RANK, IMPOSTORS = 8000, 4, 12, 3, 5
# Every setting that release 0.1.0 stored.
SETTINGS = """sample_rate=8000 frame_length=16.0 frame_shift=10 preemphasis=0.97 num_mel_bins=20 filter_scale=mel
    low_freq=0.0 high_freq=0.0 band_floor=0 num_ceps=6 delta_order=1 delta_window=2 vad=gmm drop_quietest=0
    feature_norm=mean gaussianise_window=300 seed=0 num_gauss=4 ubm_init_frames=400 ubm_init_iters=6 ubm_iters=1
    ubm_frames=2000 posterior_floor=0.01 posterior_scale=1 ppca_relevance=2 dictionary=fa ivector_dim=3 ivector_iters=5
    encoding=fa length_norm=true lda_dim=150 lda_min_examples=1 wccn=false scorer=plda shrinkage=0.3 centre_relevance=4
    jfa_rank=3 speaker_rank_factor=1 jfa_iters=3 channel_unit=utterance augment_seconds=60.0 phone_first=false
    diagonal_beside=speaker+channel diagonal=ubm relevance=16 removal_scale=0.03 jfa_scoring=cosine score_norm=szt
    cohort_top=100 method=jfa keep=none remove=channel gender_dependent=false cohort_size=500 test_seconds=0
    max_subspace_utts=100000"""
SYSTEMS = {
    "supervector": "band_floor=0.06",
    "ivector": "method=ivector score_norm=none vad=hmm feature_norm=gaussianise filter_scale=linear",
    "likelihood": "jfa_scoring=linear diagonal=none score_norm=none feature_norm=mean_variance drop_quietest=0.1",
}
PARTS = {
    "supervector": {
        "ubm": "ubm-1",
        "channel": "subspaces-1",
        "cohort_models": "vectors-1",
        "cohort_tests": "vectors-1",
    },
    "ivector": {"ubm": "ubm-1", "dictionary": "subspaces-1", "backend": "vectors-2"},
    "likelihood": {"ubm": "ubm-1", "channel": "subspaces-1"},
}


def planted(*shape, start=0):
    """Numbers that look random, and that no version of NumPy will change."""
    return np.sin(np.arange(start, start + np.prod(shape)) ** 2 * 0.37).reshape(shape)


def write_npz(path, kind, version=1, **arrays):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as stream:
        np.savez(stream, **arrays)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr(
            "header.json", json.dumps({"format": version, "kind": kind, "arrays": list(arrays), "origin": {}})
        )


def write_model(model):
    """Also writes an enrolment beside it, and gives its path."""
    ubm = {
        "weights": np.full(GAUSSIANS, 0.25),
        "means": planted(GAUSSIANS, DIM),
        "variances": np.full((GAUSSIANS, DIM), 2.0),
    }
    write_npz(model / "ubm-1/final.npz", "UBM", **ubm)
    loadings = 0.2 * planted(GAUSSIANS, DIM, RANK, start=1).astype(np.float32)
    write_npz(model / "subspaces-1/final.npz", "subspace", loadings=loadings, noise=1.0)
    maps = dict.fromkeys(("whitening", "projection", "plda_projection"), np.eye(RANK) + 0.3 * planted(RANK, RANK))
    means = dict.fromkeys(("mean", "plda_mean"), 0.1 * planted(RANK, start=2))
    write_npz(model / "vectors-2/final.npz", "back end", **maps, **means, psi=np.array([3.0, 2, 1]))
    (model / "vectors-1").mkdir()
    cohort = 0.2 * planted(IMPOSTORS, GAUSSIANS * DIM, start=3).astype("<f4")
    entries = (
        f"s{row} \0BFV \4".encode() + struct.pack("<i", len(own)) + own.tobytes() for row, own in enumerate(cohort)
    )
    (model / "vectors-1/vectors.ark").write_bytes(b"".join(entries))
    (model / "vectors-1/speakers").write_text("".join(f"u{row} s{row}\n" for row in range(IMPOSTORS)))
    fusion = {"centres": np.zeros(3), "scales": np.array([1.0, 2, 3]), "amounts": np.array([-4.0, -2, 0])}
    write_npz(model / "calibration.npz", "calibration", **fusion, weights=np.array([1, 1, 1, 0.2, 0.5, -3]))

    settings = {name: dict(word.split("=") for word in f"{SETTINGS} {own}".split()) for name, own in SYSTEMS.items()}
    files = sorted(hashlib.sha256(path.read_bytes()).hexdigest()[:16] for path in model.glob("*/*"))
    identity = hashlib.sha256(json.dumps([settings, files], sort_keys=True).encode()).hexdigest()[:16]
    manifest = {"format": 1, "identity": identity, "input": "audio", "calibrated": True, "settings": settings}
    (model / "model.json").write_text(
        json.dumps(manifest | {"parts": {name: {"pooled": own} for name, own in PARTS.items()}})
    )
    vector = 0.2 * planted(2 * GAUSSIANS * DIM + 2 * RANK + 1, start=4).astype(np.float32)
    fields = {"vector": vector, "speech_seconds": 12.5, "gender": "pooled", "model_identity": identity}
    write_npz(model.parent / "speaker.enrolment", "speaker's enrolment", **fields)
    return model.parent / "speaker.enrolment"


def write_voice(path, pitch):
    """Three seconds of a vowel whose pitch and formant glide, in syllables, after a little digital silence."""
    time = np.arange(3 * RATE) / RATE
    pitches, formant = pitch * (1 + 0.15 * np.sin(5 * time)), 5 * pitch + 300 * np.sin(9 * time)
    phase = 2 * np.pi * np.cumsum(pitches) / RATE
    vowel = sum(np.sin(n * phase) / (1 + ((n * pitches - formant) / 300) ** 2) for n in range(1, 15))
    samples = (3000 * vowel * np.maximum(np.sin(20 * time) + 0.5, 0) + 30 * planted(len(time))) * (time > 0.2)
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes(samples.astype("<i2").tobytes())
    return path


def scores(directory):
    """Of the stored enrolment and of a new one, on two voices."""
    from eigenvox import Enrolment, Verifier

    stored = Enrolment.load(write_model(directory / "model"))
    verifier, voices = Verifier(directory / "model"), [write_voice(directory / f"{n}.wav", n) for n in (110, 120, 210)]
    return [verifier.verify(own, voice).score for own in (stored, verifier.enroll(voices[0])) for voice in voices[1:]]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(scores(Path(scratch)))
