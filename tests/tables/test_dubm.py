from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from eigenvox.errors import EigenvoxError
from eigenvox.tables.archives import read_arrays, write_arrays
from eigenvox.tables.dubm import read_dubm, write_dubm
from support import needs, run


def random_gmm(count=3, dim=2, seed=0):
    random = np.random.default_rng(seed)
    return (random.dirichlet(np.ones(count)), random.normal(size=(count, dim)), random.uniform(0.1, 9, (count, dim)))


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("dubm") / "final.dubm"


@given(st.integers(1, 5), st.integers(1, 5), st.integers(0, 99))
def test_round_trip(path, count, dim, seed):
    gmm = random_gmm(count, dim, seed)
    write_dubm(path, *gmm)
    for found, expected in zip(read_dubm(path), gmm, strict=True):
        assert_allclose(found, expected, rtol=3e-7, strict=True)


@needs("gmm-global-copy")
@pytest.mark.parametrize("binary", ["true", "false"])
def test_kaldi_copies_ours_and_no_truncation_passes(path, tmp_path, binary):
    write_dubm(path, *random_gmm())
    copy = tmp_path / "copy.dubm"
    run("gmm-global-copy", f"--binary={binary}", path, copy)
    for found, expected in zip(read_dubm(copy), random_gmm(), strict=True):
        assert_allclose(found, expected, rtol=1e-5)
    content = copy.read_bytes().rstrip()
    for size in range(len(content)):
        copy.write_bytes(content[:size])
        with pytest.raises(EigenvoxError, match=r"copy\.dubm"):
            read_dubm(copy)


@needs("gmm-global-get-frame-likes")
def test_kaldi_gives_the_likelihoods_of_our_gmm(path):
    weights, means, variances = random_gmm()
    write_dubm(path, weights, means, variances)
    frames = np.random.default_rng(1).normal(size=(9, 2))
    with write_arrays(f"ark:| gmm-global-get-frame-likes '{path}' ark:- 'ark:{path}.likes'") as write:
        write("u", frames)
    densities = np.exp(-((frames[:, None] - means) ** 2) / variances / 2) / np.sqrt(2 * np.pi * variances)
    assert_allclose(dict(read_arrays(f"ark:{path}.likes"))["u"], np.log(densities.prod(2) @ weights), rtol=1e-5)


@given(st.integers(0, 999), st.integers(0, 255))
def test_damage_gives_a_sound_gmm_or_a_message(path, place, byte):
    write_dubm(path, *random_gmm())
    content = bytearray(path.read_bytes())
    content[place % len(content)] = byte
    path.write_bytes(content)
    with suppress(EigenvoxError):
        weights, means, variances = read_dubm(path)
        assert (weights.shape, means.shape) == ((3,), (3, 2))
        assert variances.min() > 0


def test_refusals(path):
    weights, means, variances = random_gmm()
    with pytest.raises(EigenvoxError, match="positive variances"):
        write_dubm(path, weights, means, -variances)
    path.write_bytes(b"\0B<FullGMM> ")
    with pytest.raises(EigenvoxError, match="fgmm-global-to-gmm"):
        read_dubm(path)
