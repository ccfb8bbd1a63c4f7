import hashlib
import shutil
import tarfile
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from itertools import product

import pytest

from local.prepared import ENVIRONMENT, pass_stage_0, prepare, record, refusal, rows, table
from support import ROOT, SHARED, needs_shared, run

# As in Mini LibriSpeech, some speakers have one chapter.
PARTS = {"train-clean-5": {19: 2, 26: 1}, "dev-clean-2": {84: 1, 251: 2, 1272: 2, 1462: 1}}
SPEAKERS = ";ID |SEX| SUBSET\n19 | F | t\n26 | M | t | |A|B\n84 | F | d\n251 | M | d\n1272 | M | d\n1462 | F | d\n"


@pytest.fixture
def tree(tmp_path):
    root = tmp_path / "LibriSpeech"
    for part, speakers in PARTS.items():
        for speaker, chapters in speakers.items():
            for chapter, take in product(range(chapters), range(2)):
                record(root / f"{part}/{speaker}/{chapter}/{speaker}-{chapter}-000{take}.flac")
    (root / "SPEAKERS.TXT").write_text(SPEAKERS)
    return root


@pytest.fixture
def mirror(tree, tmp_path):
    """A server on loopback: its address, its archives, and what it was asked for."""
    archives, asked = [tmp_path / f"{part}.tar.gz" for part in PARTS], []
    for part, archive in zip(PARTS, archives, strict=True):
        with tarfile.open(archive, "w:gz") as tar:
            for name in part, "SPEAKERS.TXT":
                tar.add(tree / name, f"LibriSpeech/{name}")

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            asked.append(self.path)

    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", archives, asked
        server.shutdown()


def md5(path):
    return hashlib.md5(path.read_bytes()).hexdigest()


def check_trials(out, speakers_txt):
    genders = {row[0]: row[2] for row in rows(speakers_txt) if row and row[0].isdigit()}
    trials = rows(out / "trials")
    for model, test, label in trials:
        speaker, other = model.split("-")[0], test.split("-")[0]
        assert not test.startswith(model + "-")
        assert (label == "target") == (speaker == other) and genders[speaker] == genders[other]
    assert all(key.startswith(model + "-") for key, model in rows(out / "enroll/utt2spk"))
    return [sum(row[2] == label for row in trials) for label in ("target", "nontarget")]


def test_evaluation_speakers_are_kept_out_of_training(tree, tmp_path):
    train, dev = (tree / part for part in PARTS)
    prepare("prepare_librispeech", "--train", train, "--train", dev, "--eval", dev, tmp_path / "out")
    assert table(tmp_path / "out/train/spk2gender") == {"19": "f", "26": "m"}
    assert check_trials(tmp_path / "out", tree / "SPEAKERS.TXT") == [8, 20]
    assert "also evaluated" in refusal("prepare_librispeech", "--train", dev, "--eval", dev, tmp_path / "x")


@needs_shared
def test_real_speech(tmp_path):
    real = SHARED / "librispeech-9h"
    parts = ("--train", real / "train", "--eval", real / "eval")
    prepare("prepare_librispeech", *parts, "--max-nontargets", 5000, tmp_path)
    for name in "utt2spk", "utt2session", "spk2gender":
        assert table(tmp_path / "train" / name) == table(real / "data/train" / name)
    targets, nontargets = check_trials(tmp_path, real / "SPEAKERS.TXT")
    assert targets > 2119 and nontargets == 5000


def test_one_command_downloads_once_prepares_and_runs(mirror, tree, tmp_path):
    url, (train, dev), asked = mirror
    recipe = tmp_path / "my $recipe"
    shutil.copytree(ROOT / "local", recipe / "local")
    (recipe / "path.sh").touch()
    (recipe / "run.sh").write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
    (recipe / "run.sh").chmod(0o755)
    settings = {"URL": url, "TRAIN_MD5": md5(train), "DEV_MD5": md5(dev)}
    env = ENVIRONMENT | {f"MINI_LIBRISPEECH_{name}": value for name, value in settings.items()}
    script = recipe / "local/run_mini_librispeech.sh"
    assert "Usage" in run(script, "--help", env=env).stdout and not asked
    for options in [], ["--cmd", "run.pl --mem 2G"]:
        told = run(script, *options, cwd=tmp_path, env=env).stdout.splitlines()
        assert told == ["--data", "data/mini_librispeech", "--exp", "exp/mini_librispeech", *options]
        assert asked == ["/dev-clean-2.tar.gz", "/train-clean-5.tar.gz"]
    pass_stage_0(recipe / "data/mini_librispeech")
    assert check_trials(recipe / "data/mini_librispeech", tree / "SPEAKERS.TXT") == [8, 20]


@pytest.mark.parametrize(
    ("fault", "message"),
    [("cut", "arrived damaged"), ("gone", "404"), ("outside", "outside its folder"), ("link", "is a link")],
)
def test_a_bad_download_leaves_nothing(mirror, tmp_path, fault, message):
    url, (_, dev), _ = mirror
    if fault in ("outside", "link"):
        member = tarfile.TarInfo("../../stray" if fault == "outside" else "LibriSpeech/link")
        member.type = tarfile.REGTYPE if fault == "outside" else tarfile.SYMTYPE
        with tarfile.open(dev, "w:gz") as tar:
            tar.addfile(member)
    options = ("--url", url, "--dev-md5", md5(dev))
    if fault == "cut":
        dev.write_bytes(dev.read_bytes()[:5000])
    if fault == "gone":
        dev.unlink()
    assert message in refusal("download_mini_librispeech", *options, tmp_path / "data")
    assert not list((tmp_path / "data").iterdir())
