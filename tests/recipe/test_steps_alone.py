"""Single steps and training loops, outside an experiment."""

import json
import zipfile

import numpy as np
import pytest

import plain
from eigenvox.errors import EigenvoxError
from eigenvox.models.gmm import Gmm
from eigenvox.models.subspace import Subspace
from eigenvox.store.accumulators import add_sums, write_sums
from eigenvox.store.models import load_model, save_model
from support import refusal, run

GMM = Gmm(np.array([0.25, 0.75]), np.arange(4.0).reshape(2, 2), np.ones((2, 2)))


def test_the_loops_train_what_the_recipe_trains(reference, tmp_path):
    exp, ubm = reference.exp, tmp_path / "ubm"
    run("steps/train_ubm.py", "--num-gauss", 8, "--ubm-iters=1", "--nj", 2, exp / "features/train/feats.scp", ubm)
    ours, theirs = (load_model(directory / "final.npz", Gmm).model for directory in (ubm, exp / "ubm/pooled"))
    np.testing.assert_allclose(ours.means, theirs.means, atol=1e-5)

    run("steps/init_subspace.py", "--rank", 10, exp / "ubm/pooled/final.npz", tmp_path / "0.npz")
    run(
        "steps/train_subspace.py",
        "--iters",
        2,
        "--nj",
        3,
        tmp_path / "0.npz",
        exp / "stats/train/stats.scp",
        tmp_path / "t",
    )
    ours, theirs = (load_model(d / "final.npz", Subspace).model for d in (tmp_path / "t", exp / "subspaces/fa"))
    assert plain.relative_error(ours.loadings, theirs.loadings) < 1e-4


def test_a_model_refuses_features_of_other_settings(reference, tmp_path):
    (tmp_path / "mfcc.conf").write_text("--sample-rate=8000  # telephone\n--num-ceps=13\n--low-freq=300\n")
    feats = f"ark:{tmp_path / 'feats.ark'}"
    run("steps/compute_features.py", "--config", tmp_path / "mfcc.conf", reference.data / "enroll/wav.scp", feats)
    said = refusal("steps/compute_stats.py", reference.exp / "ubm/pooled/final.npz", feats, f"ark:{tmp_path / 'stats'}")
    assert "low_freq: 20" in said and "300" in said
    assert not (tmp_path / "stats").exists()


def test_a_damaged_model_is_an_error_or_whole(tmp_path):
    path = tmp_path / "ubm.npz"
    save_model(path, GMM, {"num_ceps": 2})
    whole, random = path.read_bytes(), np.random.default_rng(0)
    np.testing.assert_array_equal(np.load(path)["means"], GMM.means)
    refused = 0
    for place in range(len(whole)):
        for damaged in (
            whole[:place],
            whole[:place] + bytes([whole[place] ^ random.integers(1, 256)]) + whole[place + 1 :],
        ):
            path.write_bytes(damaged)
            try:
                np.testing.assert_equal(vars(load_model(path, Gmm).model), vars(GMM))
            except EigenvoxError:
                refused += 1
    assert refused > len(whole)


def test_format_1_opens_and_a_later_one_is_refused(tmp_path):
    def written(version):
        np.savez(tmp_path / "ubm.npz", weights=GMM.weights, means=GMM.means, variances=GMM.variances)
        with zipfile.ZipFile(tmp_path / "ubm.npz", "a") as archive:
            header = {"format": version, "kind": "UBM", "arrays": ["weights", "means", "variances"], "origin": {}}
            archive.writestr("header.json", json.dumps(header))
        return tmp_path / "ubm.npz"

    np.testing.assert_equal(vars(load_model(written(1), Gmm).model), vars(GMM))
    with pytest.raises(EigenvoxError, match="holds a UBM, not a subspace"):
        load_model(written(1), Subspace)
    with pytest.raises(EigenvoxError, match="has format 4"):
        load_model(written(4), Gmm)


def test_accumulators_add_in_pieces_and_only_to_their_model(tmp_path):
    sums = {"large": np.arange(600_000, dtype=np.float32).reshape(2, -1), "count": np.array(3.0)}
    write_sums(tmp_path / "acc", sums, "one")

    def total(identity):
        return add_sums({name: np.zeros_like(array) for name, array in sums.items()}, [tmp_path / "acc"] * 2, identity)

    np.testing.assert_equal(total("one"), {name: 2 * array for name, array in sums.items()})
    with pytest.raises(EigenvoxError, match="not an accumulator of this model"):
        total("two")
    (tmp_path / "acc").write_bytes((tmp_path / "acc").read_bytes()[:-1])
    with pytest.raises(EigenvoxError, match="cut short"):
        total("one")
