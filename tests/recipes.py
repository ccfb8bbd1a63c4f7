"""Running the whole recipe on a few generated voices."""

import json
import os
import shutil
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from eigenvox.tables.text import invert, read_table, write_table
from support import ROOT, refusal, run

ROUNDING = 0.01  # of the scores' standard deviation: what another split into jobs may change
IVECTORS = ["--num-gauss", 32, "--num-ceps", 20, "--ivector-dim", 40, "--lda-dim", 0]  # They tell voices apart well.


def make_voices(directory, *options):
    sizes = ["--train-speakers=16", "--eval-speakers=6", *options]
    run("local/make_demo.py", *sizes, directory, env=os.environ | {"PYTHONPATH": str(ROOT / "steps")})
    return directory


def assert_close(scores, wanted):
    assert np.abs(scores - wanted).max() <= ROUNDING * wanted.std()


@dataclass(frozen=True)
class Tiny:
    data: Path
    exp: Path
    config: Path = Path("conf/tiny.conf")

    def words(self, *options):
        return [str(word) for word in ("--config", self.config, "--data", self.data, "--exp", self.exp, *options)]

    def run(self, *options, **how):
        return run("run.sh", *self.words(*options), **how).stdout

    def refusal(self, *options, **how):
        return refusal("run.sh", *self.words(*options), **how)

    def copy(self, directory):
        shutil.copytree(self.data, directory / "data", ignore=shutil.ignore_patterns("*.wav"))
        shutil.copytree(self.exp, directory / "exp", symlinks=True)
        record = json.loads((self.exp / "run.json").read_text())  # as if the copy had been made from the copied data
        (directory / "exp/run.json").write_text(json.dumps(record | {"data": str((directory / "data").resolve())}))
        return replace(self, data=directory / "data", exp=directory / "exp")

    def at(self, exp):
        return replace(self, exp=exp)

    def extended(self, text, base="conf/tiny.conf"):
        path = self.exp.with_suffix(".conf")
        path.write_text(f". {base}\n{text}\n")
        return replace(self, config=path)

    def table(self, name):
        return read_table(self.data / name)

    def change(self, name, entries):
        write_table(self.data / name, self.table(name) | entries)

    def text(self, system="final"):
        return (self.exp / "scores" / system).read_text()

    def scores(self, system="final"):
        return np.array([float(line.split()[2]) for line in self.text(system).splitlines()])

    def names(self, folder):
        return {path.name for path in (self.exp / folder).iterdir()}

    def results(self):
        return json.loads((self.exp / "results.json").read_text())

    def notices(self):
        return "\n".join(self.results()["run"]["notices"])


def trial(recipe, row):
    """Its enrolment files, its test file and the recipe's score."""
    model, test, score = recipe.text().splitlines()[row].split()
    files = [recipe.table("enroll/wav.scp")[key] for key in invert(recipe.table("enroll/utt2spk"))[model]]
    return files, recipe.table("test/wav.scp")[test], float(score)


def verified_and_scored(recipe, verifier, row):
    files, test, score = trial(recipe, row)
    return verifier.verify(verifier.enroll(files), test).score, score


def snapshot(directory):
    return {path: (path.stat().st_size, path.stat().st_mtime_ns) for path in directory.rglob("*") if path.is_file()}


def eigenvox(*words, **how):
    code = "import sys; sys.path.insert(0, sys.argv.pop(1)); from eigenvox.service.command import main; main()"
    return run(sys.executable, "-c", code, ROOT / "steps", *words, **how)
