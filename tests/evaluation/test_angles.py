import numpy as np
import pytest
from scipy.linalg import subspace_angles

from eigenvox.evaluation.angles import angle_table, principal_angles


def test_planted_angles_survive_any_basis_and_single_precision():
    rng, degrees = np.random.default_rng(0), np.array([0, 10, 45, 90])
    axes = np.linalg.qr(rng.normal(size=(500, 8)))[0]
    turned = axes[:, :4] * np.cos(np.radians(degrees)) + axes[:, 4:] * np.sin(np.radians(degrees))
    a, b = ((basis @ rng.normal(size=(4, 4))).astype(np.float32) for basis in (axes[:, :4], 1e-4 * turned))
    assert principal_angles(a, b) == pytest.approx(degrees, abs=0.01)


def test_collapsed_directions_do_not_count():
    rng = np.random.default_rng(1)
    a, b = rng.normal(size=(60, 3)), rng.normal(size=(60, 7))
    expected = np.degrees(subspace_angles(a, b))[::-1]
    assert principal_angles(a @ rng.normal(size=(3, 6)), b) == pytest.approx(expected)
    assert len(principal_angles(0 * a, b)) == 0


def test_chance_is_where_unrelated_subspaces_lie():
    v, u, p = np.random.default_rng(2).normal(size=(3, 1000, 60))
    table = angle_table({"V": v, "U": u, "P": u + 0.1 * p})
    assert list(table) == ["V-U", "V-P", "U-P", "chance"]
    assert table["V-U"] == pytest.approx(table["chance"], abs=2)
    assert max(table["U-P"]) < 10
    assert angle_table({"V": v}) == {}
