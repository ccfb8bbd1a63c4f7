import gzip
import os
import struct
import subprocess
import sys
import tracemalloc
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_allclose, assert_array_equal

from eigenvox.errors import EigenvoxError
from eigenvox.tables.archives import open_table, provenance, read_arrays, read_vectors, write_arrays
from eigenvox.tables.matrices import _kaldi_io
from support import ROOT, SHARED, needs, needs_shared, refusal, run

RANDOM = np.random.default_rng(0)
MATRICES = {f"utt{rows}": RANDOM.normal(size=(rows, 5)).astype(np.float32) for rows in (3, 20, 300)}
KEYS = st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1, max_size=8)
FLOATS = st.floats(width=32, allow_nan=False, allow_infinity=False)
ARRAYS = arrays(st.sampled_from(["f4", "f8"]), array_shapes(max_dims=2), elements=FLOATS)


def save(wspecifier, table=MATRICES, **options):
    with write_arrays(wspecifier, **options) as write:
        for key, array in table.items():
            write(key, array)


def assert_same(found, expected, atol=0):
    found = dict(found)
    assert list(found) == list(expected)
    for key, array in expected.items():
        assert found[key].shape == array.shape
        assert_allclose(found[key], array, rtol=0, atol=atol)


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("it's a $dir, really")


@given(table=st.dictionaries(KEYS, ARRAYS, max_size=4), text=st.booleans())
def test_round_trip(scratch, table, text):
    if text:
        table = {key: array.astype(np.float32) for key, array in table.items()}
    save(f"ark,scp{',t' * text}:{scratch}/a.ark,{scratch}/a.scp", table)
    for rspecifier in (f"ark,s,cs:{scratch}/a.ark", f"o,p,scp:{scratch}/a.scp"):
        assert_same(read_arrays(rspecifier), table)
        lazy = open_table(rspecifier)
        assert [lazy[key].dtype for key in reversed(table)] == [a.dtype for a in reversed(table.values())]
        assert_same(lazy, table)


def test_kaldi_io_and_we_read_each_other(tmp_path):
    save("ark:ours.ark")
    assert_same(_kaldi_io().read_mat_ark("ours.ark"), MATRICES)
    with (tmp_path / "theirs.ark").open("wb") as stream:
        for key, matrix in MATRICES.items():
            _kaldi_io().write_mat(stream, matrix.astype(np.float64), key)
    assert_same(read_arrays("ark:theirs.ark"), MATRICES)


def test_importing_kaldi_io_leaves_no_trace():
    code = (
        "import os; from eigenvox.tables.matrices import _kaldi_io; before = dict(os.environ), os.popen;"
        "_kaldi_io(); print(before == (dict(os.environ), os.popen))"
    )
    done = run(sys.executable, "-c", code, cwd=ROOT / "steps")
    assert (done.stdout, done.stderr) == ("True\n", "")


@needs("copy-feats", "copy-vector")
@pytest.mark.parametrize("hint", ["", ",t"])
@pytest.mark.parametrize("program", ["copy-feats", "copy-vector"])
def test_kaldi_reads_what_we_write(program, hint):
    table = {**MATRICES, "é": MATRICES["utt3"].T.astype(np.float64), "none": np.zeros((0, 5))}
    table = {key: array.ravel() for key, array in table.items()} if program == "copy-vector" else table
    save(f"ark,scp{hint}:a.ark,a.scp", table)
    table["none"] = np.zeros((0,) * table["none"].ndim)
    for rspecifier in ("ark:a.ark", "scp:a.scp"):
        assert_same(read_arrays(f"ark:{program} {rspecifier} ark:- |"), table, 1e-6)


@needs("copy-feats")
@pytest.mark.parametrize(("method", "token"), [(2, b"CM "), (3, b"CM2 "), (5, b"CM3 ")])
def test_compressed_matrices_expand_as_in_kaldi(tmp_path, method, token):
    save(f"ark:| copy-feats --compress --compression-method={method} ark:- ark,scp:c.ark,c.scp")
    assert token in (tmp_path / "c.ark").read_bytes()[:12]
    expected = dict(read_arrays("ark:copy-feats ark:c.ark ark:- |"))
    assert_same(expected, MATRICES, 0.1)
    assert_same(read_arrays("scp:c.scp"), expected, 2e-6)
    assert_same(open_table("ark:c.ark"), expected, 2e-6)
    assert all(m.dtype == np.float32 and m.flags.c_contiguous for _, m in read_arrays("ark:c.ark"))


@needs("copy-feats")
@pytest.mark.parametrize("bits", [8, 16])
def test_kaldi_expands_what_we_compress(tmp_path, bits):
    table = {key: matrix * np.float32([50, 5, 1, 1, 0.2]) for key, matrix in MATRICES.items()}
    table["constant"] = np.full((4, 5), 1e6, np.float32)
    save("ark:c.ark", table, bits=bits)
    assert (tmp_path / "c.ark").stat().st_size < 1.2 * bits / 8 * sum(matrix.size for matrix in table.values())
    for rspecifier in ("ark:c.ark", "ark:copy-feats ark:c.ark ark:- |"):
        for key, matrix in read_arrays(rspecifier):
            step = np.ptp(table[key], axis=0) / 2**bits + np.abs(table[key]).max() / 2**14
            assert (np.abs(matrix - table[key]) <= step).all()


def test_an_occupancy_of_zero_stays_zero_in_16_bits():
    stats = np.column_stack([np.arange(20) % 2 * 123.4, 77 * MATRICES["utt20"]]).astype(np.float32)
    save("ark:c.ark", {"utt": stats}, bits=16)
    assert not open_table("ark:c.ark")["utt"][::2, 0].any()


@needs_shared
@needs("copy-feats")
@pytest.mark.parametrize(
    "name",
    ["kaldi_io/feats", "kaldi_io/feats_ascii", "kaldi_io/feats_compressed", "lhotse/raw_mfcc_mini_librispeech2.1"],
)
def test_public_archives(name):
    path = SHARED / "formats" / f"{name}.ark"
    expected = dict(read_arrays(f"ark:copy-feats 'ark:{path}' ark:- |"))
    assert len(expected) >= 2
    assert_same(read_arrays(f"ark:{path}"), expected, 5e-5)


@needs("copy-feats")
def test_ranges_match_kaldi(tmp_path):
    save("ark:a.ark", {"u": MATRICES["utt20"]})
    ranges = ["0:0", "2:5", "2:5,1:3", ":,4:4", "10:22"]
    (tmp_path / "a.scp").write_text("".join(f"r{n} a.ark:2[{r}]\n" for n, r in enumerate(ranges)))
    found = dict(read_arrays("scp:a.scp"))
    assert_array_equal(found["r2"], MATRICES["utt20"][2:6, 1:4])
    assert_same(found, dict(read_arrays("ark:copy-feats scp:a.scp ark:- |")))


@pytest.mark.parametrize("ranges", ["5:2", "0:23", "20:20", "0:1,0:5", "-1:3", "1", "0:1,0:1,0:1"])
def test_bad_range(tmp_path, ranges):
    save("ark:a.ark", {"u": MATRICES["utt20"]})
    (tmp_path / "a.scp").write_text(f"\nseg a.ark:2[{ranges}]\n")
    with pytest.raises(EigenvoxError, match=r"a\.scp:2: seg .*does not fit"):
        list(read_arrays("scp:a.scp"))


def test_text_as_people_save_it(tmp_path):
    (tmp_path / "a.txt").write_bytes("\ufeffé\t[ 1 2\r\n\r\n 3e0 -4\r\n]\r\n\r\nv [1.5 2]".encode())
    expected = {"é": np.array([[1, 2], [3, -4]]), "v": np.array([1.5, 2])}
    assert_same(read_arrays("ark:a.txt"), expected)
    (tmp_path / "one mat").write_text("[ 1.5 2 ]")
    (tmp_path / "a.scp").write_bytes("\ufeffé\ta.txt:6 \r\n\r\nv one mat\r\nw cat 'one mat' |".encode())
    assert_same(read_arrays("scp:a.scp"), {**expected, "w": expected["v"]})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"u [ 1 nan ]\n", "u: .*not finite"),
        (b"u [ 1 1e50 ]\n", "u: .*not finite"),
        (b"u [ 1 2,5 ]\n", "u: expected a number, found '2,5'"),
        (b"u [\n 1 2\n 3 ]\n", "u: the rows"),
        (b"u [\n 1 2\n", "u: .*truncated"),
        (b"u a.ark:2\n", "u: expected a Kaldi matrix"),
        (b"u [ 1 ]\n\xff\xfe [ 1 ]\n", "after u: expected a key"),
        (b"\0" * 10000, "expected a key"),
        (b"u \0BFV \4\1\0\0\0" + struct.pack("<f", np.inf), "u: .*not finite"),
        (b"u \0BFM " + struct.pack("<bibi", 4, -1, 4, 1), "u: its header"),
        (b"u \0BDM " + struct.pack("<bibi", 4, 2**31 - 1, 4, 2**31 - 1), "u: .*truncated"),
        (b"u \0BFM " + struct.pack("<bibi", 4, 2**20, 4, 2**8), "u: .*truncated"),
        (b"u \0BCM " + struct.pack("<ffii", 0, 1, 2**30, 2**30), "u: .*truncated"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.parametrize("rspecifier", ["ark:a.ark", "ark:cat a.ark |"])
def test_damage_is_named_and_allocates_little(tmp_path, content, message, rspecifier):
    (tmp_path / "a.ark").write_bytes(content)
    tracemalloc.start()
    try:
        with pytest.raises(EigenvoxError, match=message):
            list(read_arrays(rspecifier))
        assert tracemalloc.get_traced_memory()[1] < 2**25
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("hint", ["", ",t"])
def test_every_truncation_is_an_error(tmp_path, hint):
    save(f"ark{hint}:a.ark", {"key": MATRICES["utt3"]})
    content = (tmp_path / "a.ark").read_bytes()
    for size in range(1, len(content) - bool(hint)):
        (tmp_path / "b.ark").write_bytes(content[:size])
        for read in (read_arrays, open_table):
            with pytest.raises(EigenvoxError, match=r"truncated|expected a number"):
                list(read("ark:b.ark"))


@given(st.lists(st.tuples(st.integers(0, 999), st.integers(0, 255)), min_size=1, max_size=4))
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "content",
    [
        b"u \0BFM " + struct.pack("<bibi4f", 4, 2, 4, 2, 1, 2, 3, 4),
        b"u \0BCM " + struct.pack("<ffii4H2B", 0, 1, 2, 1, 0, 9, 99, 999, 7, 200),
        b"u \0BCM2 " + struct.pack("<ffii2H", 0, 1, 2, 1, 7, 200),
        b"u  [\n  1 2\n  3 4 ]\n",
    ],
    ids=["plain", "CM", "CM2", "text"],
)
def test_random_damage_gives_finite_arrays_or_a_message(scratch, content, changes):
    for name, whole in (("ark", content * 2), ("scp", f"u {scratch}/ark:2[0:1]\n".encode())):
        damaged = bytearray(whole)
        for place, byte in changes:
            # The scp's path is left alone, and a bar would turn its entry into a command.
            damaged[place % len(whole) if name == "ark" else -1 - place % 8] = byte if byte != ord("|") else 0
        (scratch / name).write_bytes(damaged)
        with suppress(EigenvoxError):
            assert all(np.isfinite(array).all() for _, array in read_arrays(f"{name}:{scratch}/{name}"))


def test_sizes_and_offsets_past_2_gib(tmp_path):
    with (tmp_path / "a.ark").open("wb") as stream:
        stream.write(b"big \0BFM " + struct.pack("<bibi", 4, 2**20, 4, 1100))
        stream.seek(2**22 * 1100, os.SEEK_CUR)
        stream.write(b"small [ 1 2 ]\n")
    table = open_table("ark:a.ark")
    assert list(table) == ["big", "small"]
    assert table["small"].tolist() == [1, 2]


def test_pipes(tmp_path):
    table = {**MATRICES, "long": np.ones((2**20 + 1, 4), np.float32)}
    save("ark:| gzip -1 > a.gz", table)
    assert gzip.decompress((tmp_path / "a.gz").read_bytes()).startswith(b"utt3 \0BFM ")
    assert_same(open_table("ark:gunzip -c a.gz |"), table)
    for command in ("gunzip -c a.gz; exit 3", "(exit 3) | cat", "printf 'u [ 1'; exit 3"):
        with pytest.raises(EigenvoxError, match="status 3"):
            list(read_arrays(f"ark:{command} |"))
    for command in ("cat > /dev/null; exit 3", "exit 3"):
        with pytest.raises(EigenvoxError, match="status 3"):
            save(f"ark:| {command}", table)


def test_vectors(tmp_path):
    save("ark,scp:a.ark,a.scp", {"b": np.array([1.0, 2]), "a": np.array([3, 4])})
    keys, vectors = read_vectors("scp:a.scp")
    assert (keys, vectors.tolist(), vectors.dtype) == (["b", "a"], [[1, 2], [3, 4]], np.float32)
    assert vectors.flags.writeable
    save("ark:a.ark", {})
    assert read_vectors("ark:a.ark")[1].shape == (0, 0)
    for line, message in [("a [ 2 ]", "a is listed twice"), ("b [ 1 2 ]", "b has 2"), ("b [\n1 ]", "b is a")]:
        (tmp_path / "a.ark").write_text(f"a [ 1 ]\n{line}\n")
        with pytest.raises(EigenvoxError, match=message):
            read_vectors("ark:a.ark")


def test_provenance_follows_the_archive(tmp_path):
    save("ark,scp:a.ark,a.scp", provenance={"rate": 8000})
    assert (tmp_path / "a.scp").read_text().startswith(f"utt3 {tmp_path}/a.ark:5\n")
    assert provenance("ark:a.ark") == provenance("scp:a.scp") == {"rate": 8000}
    assert provenance("ark:cat a.ark |") == provenance("scp:-") == {}
    save("ark,scp:a.ark,a.scp")
    assert provenance("scp:a.scp") == {}


@pytest.mark.parametrize(
    ("key", "array"), [("a b", np.ones(1)), ("", np.ones(1)), ("k", np.array([np.nan])), ("k", np.ones((1, 1, 1)))]
)
def test_a_refused_entry_leaves_the_old_table(tmp_path, key, array):
    save("ark,scp:a.ark,a.scp", provenance={"old": True})
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(EigenvoxError, match=f"a.ark: .*{key}"):
        save("ark,scp:a.ark,a.scp", {"fine": np.ones(2), key: array}, provenance={"old": False})
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize("specifier", ["a.ark", "ark:", "ark,x:a", "ark,scp:a.ark", "scp,ark:a,b", "ark,scp:-,b"])
def test_bad_specifier(specifier):
    with pytest.raises(EigenvoxError, match="not a table to read"):
        list(read_arrays(specifier))
    with pytest.raises(EigenvoxError, match="not a table to write"):
        save(specifier)


def test_copy_table(tmp_path):
    script = ROOT / "steps/copy_table.py"
    binary = subprocess.check_output([script, "ark:-", "ark:-"], input=b"u [ 1.5 2 ]\n")
    assert binary == b"u \0BFV \4" + struct.pack("<i2f", 2, 1.5, 2)
    save("ark:a.ark", {"u": np.eye(2)}, provenance={"rate": 8000})
    run(script, "ark:a.ark", "ark,t:b.ark", cwd=tmp_path)
    assert (tmp_path / "b.ark").read_text() == "u  [\n  1.0 0.0\n  0.0 1.0 ]\n"
    assert provenance("ark:b.ark") == {"rate": 8000}
    assert "cannot open absent.scp" in refusal(script, "scp:absent.scp", "ark:c.ark", cwd=tmp_path)
    assert not (tmp_path / "c.ark").exists()
