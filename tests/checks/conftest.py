import json
import zlib

import numpy as np
import pytest
import soundfile

from support import refusal, run

SPEAKERS = {
    "train": {"a1": "ann", "a2": "ann", "b1": "bob", "b2": "bob"},
    "enroll": {"e1": "eve", "f1": "fred"},
    "test": {"t1": "t1", "t2": "t2"},
}


class Corpus:
    """A small sound --data directory, with one second in each utterance, for a test to damage."""

    def __init__(self, root):
        self.root, self.data, self.out = root, root / "data", root / "out"
        for part, utt2spk in SPEAKERS.items():
            self.write(f"{part}/wav.scp", *(f"{key} {self.audio(key)}" for key in utt2spk))
            self.write(f"{part}/utt2spk", *map(" ".join, utt2spk.items()))
        self.write("enroll/spk2gender", "eve f", "fred m")
        self.write("trials", "eve t1 target", "fred t2 target", "eve t2 nontarget")

    def audio(self, name, seconds=1, rate=8000, channels=1):
        noise = np.random.default_rng(zlib.crc32(name.encode()))
        samples = noise.integers(-999, 999, (seconds * rate, channels), np.int16)
        soundfile.write(path := self.root / f"{name}.wav", samples, rate)
        return path

    def write(self, name, *lines, mode="w"):
        (self.data / name).parent.mkdir(parents=True, exist_ok=True)
        with (self.data / name).open(mode, encoding="utf-8") as stream:
            stream.writelines(f"{line}\n" for line in lines)

    def add(self, name, *lines):
        self.write(name, *lines, mode="a")

    def remove(self, *names):
        for name in names:
            (self.data / name).unlink()

    def _probed(self, options, jobs=1):
        shared = [option for option in options if option.startswith(("--parts", "--use-feats"))]
        probes = [self.root / f"probes.{job}" for job in range(1, jobs + 1)]
        for job, path in enumerate(probes, 1):
            run("steps/check_audio.py", f"--job={job}", f"--jobs={jobs}", *shared, self.data, path)
        return "steps/check_data.py", *options, self.data, self.out, *probes

    def check(self, *options, jobs=1):
        run(*self._probed(options, jobs))
        return json.loads((self.out / "summary.json").read_bytes())

    def faults(self, *options):
        """Each fault by its place, such as train/wav.scp:3."""
        self.screen = refusal(*self._probed(options))
        assert not (self.out / "summary.json").exists()
        lines = [line.replace(f"{self.data}/", "") for line in self.read("faults.txt")]
        faults = dict(line.split(": ", 1) for line in lines)
        assert len(faults) == len(lines), lines
        return faults

    def assert_faults(self, expected, *options):
        faults = self.faults(*options)
        assert faults.keys() == expected.keys(), faults
        for place, words in expected.items():
            assert words in faults[place]

    def read(self, name):
        return (self.out / name).read_text("utf-8").splitlines()


@pytest.fixture
def corpus(tmp_path):
    root = tmp_path / "it's $HOME"
    root.mkdir()
    return Corpus(root)
