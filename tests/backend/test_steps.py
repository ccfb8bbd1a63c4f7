"""The back end's steps, on embeddings in every form that users bring."""

from pathlib import Path

import numpy as np
import pytest

from eigenvox.errors import EigenvoxError
from eigenvox.tables.archives import read_arrays, write_arrays
from eigenvox.tables.embeddings import read_embeddings
from eigenvox.tables.text import invert, write_groups, write_table
from support import refusal, run

SPEAKER_OF = {f"s{speaker}/é-{take}": f"s{speaker}" for speaker in range(12) for take in range(3)}


@pytest.fixture
def vectors(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    noise = np.r_[9, [0.1] * 5] * random.standard_normal((36, 6))
    rows = (random.standard_normal((12, 6)).repeat(3, axis=0) + noise).astype(np.float32)
    table = dict(zip(SPEAKER_OF, rows, strict=True))
    for name, shape in {"x": (6,), "rows": (1, 6)}.items():
        with write_arrays(f"ark,scp:{name}.ark,{name}.scp") as write:
            for key, vector in table.items():
                write(key, vector.reshape(shape))
    np.savez("x.npz", **table)
    np.savez_compressed("rows.npz", **{key: vector[None].astype(np.float64) for key, vector in table.items()})
    for number, vector in enumerate(rows):
        np.save(f"take {number}.npy", vector[None, None])
    Path("npy.scp").write_text("".join(f"{key} take {number}.npy\n" for number, key in enumerate(table)), "utf-8")
    write_table(Path("utt2spk"), SPEAKER_OF)
    write_groups(Path("spk2utt"), invert(SPEAKER_OF))
    return table


def test_every_form_gives_the_same_vectors(vectors):
    kaldi = ["scp:x.scp", "ark,s,cs:x.ark", "scp:cat x.scp |", "x.scp", Path("x.ark"), "rows.scp", "ark:rows.ark"]
    for source in [*kaldi, "x.npz", Path("rows.npz"), "npy.scp", "scp:npy.scp"]:
        np.testing.assert_equal(dict(read_embeddings(source)), vectors)


def test_the_rows_that_espnet_saves_are_averaged(tmp_path):
    np.savez(tmp_path / "x.npz", a=np.array([[1, 0, 0], [0, 1, 4]], np.float32), b=np.ones(3))
    np.testing.assert_equal(dict(read_embeddings(tmp_path / "x.npz")), {"a": [0.5, 0.5, 2], "b": [1, 1, 1]})


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (np.ones((3, 1)), r"b has the shape \(3, 1\)"),
        (np.ones((9, 3)), r"b has the shape \(9, 3\)"),
        (np.ones(4), "b has 4 values, but a has 3"),
        (np.array([1, np.nan, 1]), "b holds NaN"),
        (np.array(["u1", "u2", "u3"]), "not numbers"),
        (np.array([1, None, 1]), "b: cannot read an array of numbers"),
    ],
)
def test_a_bad_vector_is_named(tmp_path, second, message):
    np.savez(tmp_path / "x.npz", a=np.ones(3), b=second)
    with pytest.raises(EigenvoxError, match=message):
        list(read_embeddings(tmp_path / "x.npz"))


@pytest.mark.parametrize(("cut", "source"), [("x.npz", "x.npz"), ("take 3.npy", "npy.scp")])
def test_a_truncated_file_is_named(vectors, cut, source):
    Path(cut).write_bytes(Path(cut).read_bytes()[:-5])
    with pytest.raises(EigenvoxError, match=cut):
        list(read_embeddings(source))


def test_the_steps_take_any_form(vectors, tmp_path):
    run("steps/train_backend.py", "x.npz", "utt2spk", "backend.npz", cwd=tmp_path)
    run("steps/apply_backend.py", "--spk2utt=spk2utt", "backend.npz", "npy.scp", "ark:models", cwd=tmp_path)
    run("steps/apply_backend.py", "backend.npz", "rows.scp", "ark:tests", cwd=tmp_path)
    models, tests = (np.stack([vector for _, vector in read_arrays(f"ark:{name}")]) for name in ("models", "tests"))
    best = np.array(sorted(set(SPEAKER_OF.values())))[(models @ tests.T).argmax(axis=0)]
    assert np.mean(best == list(SPEAKER_OF.values())) > 0.9
    run("steps/average_ivectors.py", "rows.npz", "spk2utt", "ark:means", "counts", cwd=tmp_path)
    np.testing.assert_allclose(dict(read_arrays("ark:means"))["s0"], np.mean(list(vectors.values())[:3], 0), rtol=1e-5)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train_backend.py constant.npz utt2spk out", "all 36 vectors are the same"),
        ("train_backend.py --scorer=auto constant.npz utt2spk out", "all 36 vectors are the same"),
        ("train_backend.py copies.npz utt2spk out", "do not vary within any speaker"),
        ("train_backend.py x.npz spk2utt out", "no line of spk2utt starts with an utterance"),
        ("average_ivectors.py x.npz utt2spk ark:out counts", "it looks like a utt2spk"),
        ("apply_backend.py --spk2utt=utt2spk backend.npz x.npz ark:out", "it looks like a utt2spk"),
    ],
)
def test_useless_input_gets_one_line_and_no_output(vectors, tmp_path, command, message):
    np.savez("constant.npz", **{key: np.full(6, 0.1) for key in vectors})
    np.savez("copies.npz", **{key: vectors[f"{speaker}/é-0"] for key, speaker in SPEAKER_OF.items()})
    if "backend.npz" in command:
        run("steps/train_backend.py", "x.npz", "utt2spk", "backend.npz", cwd=tmp_path)
    (line,) = refusal(*f"steps/{command}".split(), cwd=tmp_path).splitlines()
    assert message in line and not Path("out").exists()
