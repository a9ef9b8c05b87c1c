import tracemalloc

import numpy as np
import oracle
import pytest
from scipy import integrate, linalg, sparse, stats

import echofold as ef
from echofold.features import geometry
from echofold.features.topologies import Hyperbolic, Random, Ring, RingWithJumps, SmallWorld


def weights_of(seed=0, **settings):
    return oracle.links(ef.Reservoir(**settings).build(1, 0, np.random.default_rng(seed)))[0]


def radius_of(matrix):
    return np.abs(np.linalg.eigvals(matrix)).max()


@pytest.mark.parametrize("dimension", [2, 3, 7])
def test_points_are_uniform_in_hyperbolic_volume(dimension):
    points = geometry.place(1500, dimension, 0.95, "hyperbolic", np.random.default_rng(1))

    def volume(radius):
        return integrate.quad(lambda r: np.sinh(r) ** (dimension - 1), 0, 2 * np.arctanh(radius))[0]

    shares = [volume(radius) / volume(0.95) for radius in np.linalg.norm(points, axis=1)]
    assert stats.kstest(shares, "uniform").pvalue > 0.01
    assert np.abs(points.mean(axis=0)).max() < 0.06


def test_points_can_be_uniform_in_euclidean_volume():
    points = geometry.place(3000, 3, 0.5, "euclidean", np.random.default_rng(1))
    assert stats.kstest((np.linalg.norm(points, axis=1) / 0.5) ** 3, "uniform").pvalue > 0.01


@pytest.mark.parametrize("self_links", [True, False])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"radius": 0.9999, "sigma": 1.0},
        {"dimension": 5, "sigma": 0.5},
        {"sampling": "euclidean", "radius": 0.999, "sigma": 0.5, "neighbours": 3},
        {"metric": "euclidean", "sampling": "euclidean"},
    ],
)
def test_the_kernel_is_algorithm_one(settings, self_links):
    topology = Hyperbolic(self_links=self_links, **settings)
    p = topology.place(250, np.random.default_rng(3))
    apart, inside = np.linalg.norm(p[:, None] - p, axis=2), 1 - (p**2).sum(axis=1)
    curved = np.arccosh(1 + 2 * apart**2 / np.outer(inside, inside))
    kernel = np.exp(-(curved if topology.metric == "hyperbolic" else apart) / topology.sigma)
    if not self_links:
        np.fill_diagonal(kernel, 0)
    kernel[kernel < np.sort(kernel, axis=1)[:, [-topology.neighbours]]] = 0
    found = topology(250, np.random.default_rng(3)).toarray()
    np.testing.assert_allclose(found, kernel, rtol=1e-8, atol=1e-19)


def test_a_large_hyperbolic_reservoir_needs_no_square_matrix():
    tracemalloc.start()
    matrix = Hyperbolic(neighbours=10)(20_000, np.random.default_rng(0))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert matrix.nnz == 200_000
    assert peak < 20_000**2 / 4


@pytest.mark.parametrize("units", [1, 2, 3, 7, 49, 100, 400])
@pytest.mark.parametrize(
    "topology",
    [
        Hyperbolic(),
        Hyperbolic(radius=0.99),
        Random(),
        Random(degree=1),
        Random(degree=2),
        Ring(),
        RingWithJumps(),
        SmallWorld(),
    ],
    ids=repr,
)
def test_the_spectral_radius_is_the_one_asked_for(topology, units):
    for seed in range(2):
        matrix = weights_of(seed, units=units, topology=topology, spectral_radius=0.87)
        assert radius_of(matrix) == pytest.approx(0.87, rel=1e-8)


@pytest.mark.parametrize("units", [300, 303, 400])
@pytest.mark.parametrize("jump_weight", [0.01, 0.5, 30])
def test_the_radius_of_a_long_narrow_loop(units, jump_weight, monkeypatch):
    monkeypatch.setattr("echofold.features.spectrum._LONG", 100)
    topology = RingWithJumps(jump_weight=jump_weight)
    matrix = weights_of(0, units=units, topology=topology, spectral_radius=0.87)
    assert radius_of(matrix) == pytest.approx(0.87, rel=1e-8)


def awkward_matrices():
    rng = np.random.default_rng(0)
    block = sparse.random_array((100, 100), density=0.1, rng=rng).toarray()
    ring = np.roll(np.eye(200), 1, axis=0)
    return {
        "opposite pair": np.block([[0 * block, block], [block.T, 0 * block]]),
        "imaginary pair": block - block.T,
        "orthogonal": stats.ortho_group.rvs(150, random_state=0),
        "signed ring": ring * rng.uniform(-2, 2, 200),
        "two-way ring": ring + ring.T,
        "two parts": linalg.block_diag(block, 9 * ring),
        "triangular": np.triu(rng.standard_normal((90, 90))),
        "tiny weights": 1e-150 * block,
        "huge weights": 1e150 * block,
    }


@pytest.mark.parametrize("name", awkward_matrices())
def test_a_users_matrix_is_scaled_and_left_unchanged(name):
    matrix = awkward_matrices()[name]
    found = weights_of(topology=matrix, spectral_radius=0.9)
    np.testing.assert_allclose(found, matrix * (0.9 / radius_of(matrix)), rtol=1e-8)
    np.testing.assert_array_equal(matrix, awkward_matrices()[name])


def test_a_matrix_without_loops_can_only_be_used_as_it_is():
    chain = sparse.eye_array(80, k=-1)
    with pytest.raises(ef.SettingError, match="spectral radius is 0"):
        weights_of(topology=chain)
    np.testing.assert_array_equal(weights_of(topology=chain, spectral_radius=None), chain.toarray())


@pytest.mark.parametrize(("units", "degree"), [(300, 6), (40, 30), (4, 6)])
def test_random_rows_have_exactly_their_degree(units, degree):
    matrix = weights_of(units=units, topology=Random(degree=degree))
    assert set(np.count_nonzero(matrix, axis=1)) == {min(units, degree)}


def test_jumps_go_both_ways_between_every_third_unit():
    expected = np.roll(np.eye(12), 1, axis=0)
    for a, b in (0, 3), (3, 6), (6, 9), (9, 0):
        expected[a, b] = expected[b, a] = 0.4
    np.testing.assert_array_equal(
        RingWithJumps(jump=3, jump_weight=0.4)(12, None).toarray(), expected
    )


def test_a_small_world_is_a_lattice_with_a_tenth_of_its_edges_moved():
    rows, columns = SmallWorld()(3000, np.random.default_rng(0)).nonzero()
    apart = np.minimum((rows - columns) % 3000, (columns - rows) % 3000)
    assert len(rows) == pytest.approx(6 * 3000, rel=0.005)
    assert np.mean(apart > 3) == pytest.approx(0.1, abs=0.015)
