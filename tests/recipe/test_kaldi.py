"""Beside Kaldi's real programs."""

import json

import numpy as np
import pytest

from eigenvox.models.gmm import Gmm
from eigenvox.store.models import load_model
from eigenvox.tables.archives import read_arrays, write_arrays
from eigenvox.tables.text import invert, read_table, write_groups, write_table
from recipes import assert_close
from support import needs, run

pytestmark = needs("copy-feats", "ivector-plda-scoring", "gmm-global-copy")


def eer_of(trials, scores, directory):
    run("steps/evaluate_scores.py", trials, scores, directory)
    return next(iter(json.loads((directory / "results.json").read_text())["systems"].values()))["eer"]


def test_kaldi_reads_every_table(reference, tmp_path):
    tables = [path for path in reference.exp.glob("*/*/*.scp") if path.name != "wav.scp"]
    assert {"feats.scp", "vad.scp", "stats.scp", "ivector.scp", "spk_ivector.scp", "vectors.scp"} <= {
        p.name for p in tables
    }
    for table in tables:
        ours = dict(read_arrays(f"scp:{table}"))
        program = "copy-feats" if next(iter(ours.values())).ndim == 2 else "copy-vector"
        run(program, f"scp:{table}", f"ark:{tmp_path / 'copy'}", cwd=tmp_path)
        np.testing.assert_equal(dict(read_arrays(f"ark:{tmp_path / 'copy'}")), ours)


def test_our_ivectors_go_through_kaldis_lda_and_plda(reference, tmp_path):
    vectors, train = reference.exp / "vectors", reference.exp / "checked/data/train"
    ivectors = f"scp:{vectors / 'ivectors_train/ivector.scp'}"
    run("ivector-compute-lda", "--dim=8", ivectors, f"ark:{train / 'utt2spk'}", tmp_path / "lda")

    def projected(table):
        return (
            f"ark:transform-vec {tmp_path / 'lda'} scp:{vectors / table} ark:- | ivector-normalize-length ark:- ark:- |"
        )

    run("ivector-compute-plda", f"ark:{train / 'spk2utt'}", projected("ivectors_train/ivector.scp"), tmp_path / "plda")
    run(
        "ivector-plda-scoring",
        f"--num-utts=ark:{vectors / 'ivectors_speakers/num_utts.ark'}",
        tmp_path / "plda",
        projected("ivectors_speakers/spk_ivector.scp"),
        projected("ivectors_test/ivector.scp"),
        f"cut -d' ' -f1,2 {reference.exp / 'trials'} |",
        tmp_path / "scores",
    )
    theirs = np.array([float(line.split()[2]) for line in (tmp_path / "scores").read_text().splitlines()])
    assert np.corrcoef(theirs, reference.scores())[0, 1] > 0.8
    assert eer_of(reference.exp / "trials", tmp_path / "scores", tmp_path) < 30


def test_a_ubm_goes_to_kaldi_and_back(reference, tiny, tmp_path):
    ubm, feats = tiny.exp / "ubm/pooled/final.npz", f"scp:{reference.exp / 'features/enroll/feats.scp'}"
    run("steps/export_ubm.py", ubm, tmp_path / "final.dubm")
    run("gmm-global-get-frame-likes", "--average=true", tmp_path / "final.dubm", feats, f"ark,t:{tmp_path / 'likes'}")
    gmm, likes = load_model(ubm, Gmm).model, read_table(tmp_path / "likes")
    for key, frames in read_arrays(feats):
        assert gmm.accumulate([frames])["objective"] / len(frames) == pytest.approx(float(likes[key]), abs=2e-3)
    run("gmm-global-copy", "--binary=false", tmp_path / "final.dubm", tmp_path / "text.dubm")
    tiny.run("--kaldi-ubm", tmp_path / "text.dubm")
    assert (tiny.exp / "ubm/pooled/log/import_ubm.log").exists()
    assert_close(tiny.scores(), reference.scores())


def test_kaldis_features_work_in_place_of_audio(tiny):
    for part in (tiny.data / name for name in ("train", "enroll", "test")):
        mfccs = f"ark:compute-mfcc-feats --sample-frequency=8000 --dither=0 scp:{part / 'wav.scp'} ark:- |"
        run("copy-feats", "--compress=true", mfccs, f"ark,scp:{part / 'mfcc.ark'},{part / 'whole.scp'}")
        write_table(part / "feats.scp", {key: f"{at}[5:204]" for key, at in read_table(part / "whole.scp").items()})
        run("compute-vad", f"scp:{part / 'feats.scp'}", f"ark,scp:{part / 'vad.ark'},{part / 'vad.scp'}")
        (part / "wav.scp").unlink()
    (tiny.data / "train/phones.ctm").unlink()
    tiny.run()
    kept, given = (dict(read_arrays(f"scp:{root / 'test/vad.scp'}")) for root in (tiny.exp / "features", tiny.data))
    np.testing.assert_equal(kept, given)
    assert tiny.results()["systems"]["final"]["eer"] < 30


def test_anyones_embeddings_go_from_the_back_end_to_a_report(tmp_path):
    random = np.random.default_rng(0)
    voices = random.standard_normal((60, 20))
    speaker_of = {f"s{speaker}-{take}": f"s{speaker}" for speaker in range(60) for take in range(4)}
    with write_arrays(f"ark,t:{tmp_path / 'text'}") as write:
        for key, speaker in speaker_of.items():
            write(key, voices[int(speaker[1:])] + 0.7 * random.standard_normal(20))
    run("copy-vector", "ark:text", "ark,scp:xvector.ark,xvector.scp", cwd=tmp_path)
    train = {key: speaker for key, speaker in speaker_of.items() if int(speaker[1:]) < 50}
    write_table(tmp_path / "utt2spk", train)
    write_table(
        tmp_path / "train.scp", {key: at for key, at in read_table(tmp_path / "xvector.scp").items() if key in train}
    )
    write_groups(tmp_path / "cohort", invert(train))
    write_groups(tmp_path / "enroll", {f"s{n}": [f"s{n}-0", f"s{n}-1"] for n in range(50, 60)})
    pairs = [(m, t, take) for m in range(50, 60) for t in range(50, 60) for take in (2, 3)]
    (tmp_path / "trials").write_text("".join(f"s{m} s{t}-{take} {'non' * (m != t)}target\n" for m, t, take in pairs))
    for command in (
        "train_backend.py --lda-dim 20 scp:train.scp utt2spk backend.npz",
        "apply_backend.py --spk2utt enroll backend.npz scp:xvector.scp ark:models",
        "apply_backend.py backend.npz scp:xvector.scp ark:tests",
        "apply_backend.py --spk2utt cohort backend.npz scp:train.scp ark:cm",
        "apply_backend.py backend.npz scp:train.scp ark:ct",
        "score_trials.py --score-norm as --models ark:models --tests ark:tests "
        "--cohort-models ark:cm --cohort-tests ark:ct trials scores",
    ):
        run(*f"steps/{command}".split(), cwd=tmp_path)
    assert eer_of(tmp_path / "trials", tmp_path / "scores", tmp_path) < 5
