"""Miniature corpora, and reading a prepared directory back."""

import os
import zlib

import numpy as np
import soundfile

import support
from eigenvox.audio.reading import read_utterances
from eigenvox.store.directories import RECORD

ENVIRONMENT = {**os.environ, "PYTHONPATH": str(support.ROOT / "steps"), "no_proxy": "*"}


def prepare(script, *arguments):
    return support.run(f"local/{script}.py", *arguments, env=ENVIRONMENT).stderr


def refusal(script, *arguments):
    return support.refusal(f"local/{script}.py", *arguments, env=ENVIRONMENT)


def record(path, channels=1, **options):
    """Noise that no other file holds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(zlib.crc32(os.fsencode("/".join(path.parts[-4:]))))
    samples = rng.integers(-3000, 3000, (4000, channels), dtype=np.int16)
    soundfile.write(path, samples, 8000, format="NIST" if path.suffix == ".sph" else None, **options)
    return samples


def record_m4a(path):
    samples = record(wav := path.with_suffix(".wav"))
    support.run("ffmpeg", "-nostdin", "-v", "error", "-i", wav, "-c:a", "alac", path)
    wav.unlink()
    return samples


def rows(path):
    return [line.split() for line in path.read_text(encoding="utf-8").splitlines()]


def table(path):
    return dict(line.split(maxsplit=1) for line in path.read_text(encoding="utf-8").splitlines())


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file() and p.name != RECORD}


def pass_stage_0(data):
    probes = data.with_name(data.name + ".probes")
    support.run("steps/check_audio.py", data, probes)
    support.run("steps/check_data.py", data, data.with_name(data.name + ".checked"), probes)


def samples_of(part):
    """What the recipe will hear for each utterance of a Kaldi data directory."""
    faults, segments = [], part / "segments"
    heard = dict(read_utterances(part / "wav.scp", segments if segments.exists() else None, 8000, 0, faults))
    assert not faults
    return heard
