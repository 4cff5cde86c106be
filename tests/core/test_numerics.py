"""The shared routines, against exact or plain arithmetic."""

import threading
import weakref
from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse as sp

from core.numerics.arrays import NonFiniteError
from core.numerics.columns import take_columns
from core.numerics.draws import normal_draws
from core.numerics.kernels.expansion import KernelExpansion
from core.numerics.kernels.matrix import KernelMatrix
from core.numerics.kernels.operands import Layout
from core.numerics.kernels.square import is_deep, kernel_square
from core.numerics.kernels.tiles import COSINE, LINEAR, POLY, RBF, Kernel
from core.numerics.linear.design import Design
from core.numerics.products import Multiplier
from core.numerics.rescaling import Rescaling
from core.numerics.spreads import centre_and_root
from core.numerics.statistics import class_statistics, column_range
from core.numerics.threads import _pool, map_parts, map_ranges, thread_count
from core.numerics.triangles import cholesky_root


def test_the_exponential_is_good_to_double_precision():
    x = np.sqrt(np.linspace(0, 600, 20_001))[:, None]
    expansion = KernelExpansion(
        Kernel(RBF, 1.0), np.zeros((1, 1)), np.ones((1, 1)), np.array([0, 1])
    )
    errors = np.abs(expansion.sums(x).ravel() / np.exp(-(x.ravel() ** 2)) - 1)
    assert (errors <= 4e-16 * (2 + x.ravel() ** 2)).all()
    assert expansion.sums(np.array([[0.0], [30.0], [1e200]])).ravel().tolist() == [1, 0, 0]


@pytest.mark.parametrize("columns", [1, 7, 400])
@pytest.mark.parametrize("scale", [1e-3, 1, 20])
def test_single_precision_stays_within_its_error_bound(columns, scale):
    basis, X = np.random.default_rng(0).normal(size=(2, 150, columns)) * scale / columns**0.5
    X[:50] = basis[:50]
    expansion = KernelExpansion(Kernel(RBF, 1.0), basis, np.ones((1, 150)), np.arange(151))
    (rough, errors), exact = expansion.rough_sums(X), expansion.sums(X)
    assert (np.abs(rough - exact) <= errors[:, None, None] * exact + 2.0**-99).all()
    assert errors.max() < 1e-4 * max(scale, 1) ** 2


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
def test_moments_match_exact_arithmetic_beside_a_light_outlier(container):
    x = 1e15 + np.random.default_rng(0).integers(0, 50, 9000)
    weights = np.ones(x.size)
    x[0], weights[0] = 1.0, 1e-30
    pairs = [(Fraction(w), Fraction(value)) for w, value in zip(weights, x, strict=True)]
    mean = sum(w * value for w, value in pairs) / sum(w for w, _ in pairs)
    exact = float(sum(w * (value - mean) ** 2 for w, value in pairs))
    found = class_statistics(container(x[:, None]), weights=weights)
    assert found.squares[0, 0] == pytest.approx(exact, rel=1e-12)


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
def test_moments_survive_being_split_over_threads(container):
    rng = np.random.default_rng(1)
    X, codes = rng.normal(size=(150_000, 12)), rng.integers(0, 3, 150_000)
    X[X < -0.5], X[:, 0], X[::7, 1] = 0, 0.3, np.nan
    found = class_statistics(container(X), codes, 3, allow_nan=True)
    for c in range(3):
        np.testing.assert_allclose(found.mean[c], np.nanmean(X[codes == c], axis=0))
        np.testing.assert_allclose(found.variance[c, 1:], np.nanvar(X[codes == c, 1:], axis=0))
    assert found.pooled().variance[0, 0] == 0


def test_ranges_cover_everything_once():
    for size in (1, 31, 1000):
        parts = map_ranges(range, size, 1e9, multiple=8, longest=50)
        assert [i for part in parts for i in part] == list(range(size))


def test_nested_work_finishes_and_errors_reach_the_caller():
    assert map_parts(lambda i: sum(map_parts(lambda j: i * j, 4)), 5) == [0, 6, 12, 18, 24]
    with pytest.raises(ZeroDivisionError):
        map_parts(lambda i: 1 / (i - 7), 20)


def test_finished_work_holds_no_memory_while_the_pool_is_busy():
    free = threading.Event()
    for _ in range(thread_count()):
        _pool().submit(free.wait)
    try:
        rows = np.ones(10)
        kept = [weakref.ref(own) for own in (rows, *map_parts(rows.__mul__, 4))]
        del rows
        assert [own() for own in kept] == [None] * 5
    finally:
        free.set()


@pytest.mark.parametrize("width", [1, 7, 40, 3000])
@pytest.mark.parametrize("first_gap", [0, -1])
def test_moments_leave_gaps_out_at_any_width(width, first_gap):
    X = 1e9 + np.random.default_rng(width).normal(size=(60_000 // width + 3, width))
    X[first_gap, 0] = X[first_gap - 5 :: 7, -1] = np.nan
    found = class_statistics(X, allow_nan=True)
    np.testing.assert_array_equal(found.weight[0], (X == X).sum(axis=0))
    np.testing.assert_allclose(found.variance[0], np.nanvar(X - 1e9, axis=0), rtol=1e-10)


@pytest.mark.parametrize("kind", [LINEAR, POLY, COSINE, RBF])
def test_long_rows_have_the_same_kernel_whole_as_in_tiles(kind):
    X, kernel = 5 + np.random.default_rng(0).normal(size=(70, 400)), Kernel(kind, 1e-3, 1.0, 3.0)
    layout = Layout(kernel, X)
    assert is_deep(layout, len(X))
    KernelMatrix(layout, X).fill(X, tiled := np.empty((70, 70)))
    np.testing.assert_allclose(kernel_square(kernel, X, whole=True), tiled, rtol=1e-12)


@pytest.mark.parametrize("shape", [(5, 1, 3), (1001, 11, 9), (300, 700, 30)])
@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_products_with_several_outputs_match_those_of_sparse_rows(shape, kind):
    (rows, width, outputs), rng = shape, np.random.default_rng(0)
    X, factors = rng.normal(size=(rows, width)).astype(kind), rng.random((rows, outputs))
    model = rng.normal(size=(outputs, width + 2))
    tiled, plain = (Design(own, 1.0, centring=False) for own in (X, sp.csr_array(X.astype(float))))
    for product in (
        lambda design: design.scores(model),
        lambda design: design.gather(factors),
        lambda design: design.gather(factors, squared=True),
        lambda design: design.curve(factors, model),
    ):
        np.testing.assert_allclose(product(tiled), product(plain), rtol=1e-9, atol=1e-9)


def test_sparse_columns_are_taken_as_scipy_takes_them():
    rng = np.random.default_rng(0)
    X = sp.random_array((9000, 900), density=0.05, format="csr", rng=rng)
    for columns in (np.arange(0), np.flatnonzero(rng.random(900) < 0.3), np.arange(900)):
        assert not (take_columns(X, columns, False) != X[:, columns]).nnz


@pytest.mark.parametrize("before", [0, 1])
@pytest.mark.parametrize("count", [7, 2**13, 100_001])
def test_normal_draws_are_numpys_and_leave_its_state(before, count):
    ours, theirs = (np.random.RandomState(3) for _ in range(2))
    expected = theirs.standard_normal(before + count + 3)[before:]
    ours.standard_normal(before)  # an odd count leaves one in store
    np.testing.assert_allclose(normal_draws(ours, count, 2.0), 2 * expected[:count], 0, 1e-11)
    np.testing.assert_allclose(ours.standard_normal(3), expected[count:], 0, 1e-15)


def test_the_mean_and_root_stay_exact_if_the_sampled_rows_are_light_outliers():
    X, weights = np.random.default_rng(0).normal(size=(3000, 3)) + 1e9, np.ones(3000)
    X[::201], weights[::201] = -1e12, 1e-30
    centre, root = centre_and_root(X, np.arange(3000), weights, True, 1.0)
    shifted = X - 1e9
    np.testing.assert_allclose(centre - 1e9, np.average(shifted, 0, weights), 0, 2e-7)
    expected = np.cov(shifted.T, aweights=weights, ddof=0) * weights.sum()
    np.testing.assert_allclose(root.T @ root, expected, 0, 1e-9)


@pytest.mark.parametrize("size", [1, 23, 730])
def test_a_cholesky_root_is_lapacks_and_tells_a_singular_matrix(size):
    A = np.random.default_rng(0).normal(size=(size + 9, size))
    np.testing.assert_allclose(
        cholesky_root(A.T @ A, 1e-7), np.linalg.cholesky(A.T @ A).T, 0, 1e-10
    )
    for extra in (0 * A[:, 0], A[:, 0] + 1e-5 * A[::-1, 0]):
        B = np.column_stack((A, extra))
        assert cholesky_root(B.T @ B, 1e-7) is None


@pytest.mark.parametrize(("gap", "rank"), [(0, 5), (1e-9, 6)])
def test_a_root_tells_columns_that_add_up_from_those_that_nearly_do(gap, rank):
    rng = np.random.default_rng(0)
    X = np.column_stack((np.eye(4)[rng.integers(0, 4, 900)], 1e4 + rng.normal(size=900)))
    X[:, 0] += gap * rng.normal(size=900)
    root = centre_and_root(X, np.arange(900), np.ones(900), True, 1e-7, rng.random((900, 1)))[1]
    assert np.linalg.matrix_rank(root, 1e-10) == rank


@pytest.mark.parametrize("width", [5, 8, 17, 530])
@pytest.mark.parametrize("kinds", ["ddd", "ddf", "fff", "ffd", "dfd"])
def test_a_product_is_right_at_any_width_and_precision(width, kinds):
    rng = np.random.default_rng(0)
    X, B = rng.normal(size=(13, 9)).astype(kinds[0]), rng.normal(size=(9, width)).astype(kinds[1])
    product = Multiplier(B, bias := rng.normal(size=width))
    for rows in (X, sp.csr_array(X)):
        found = product(rows, np.dtype(kinds[2]))
        assert found.dtype == kinds[2]
        np.testing.assert_allclose(found, X @ B + bias, 0, 1e-5 if "f" in kinds else 1e-13)


@pytest.mark.parametrize("width", [3, 41])
@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_long_tables_give_the_same_by_rows_and_by_columns(width, kind):
    X = np.random.default_rng(0).normal(size=(7001, width)).astype(kind)
    weights, gappy = np.linspace(-1, 1, 2 * width).reshape(-1, 2), np.where(X > 2, np.nan, X)
    low, high = np.nanmin(gappy, axis=0), np.nanmax(gappy, axis=0)
    rescaling = Rescaling(low, high - low, 1.0, 2.0, (1.5, np.inf), high)
    expected = np.maximum(1 + 2 * (np.where(X > 2, high, X) - low) / (high - low), 1.5)
    for laid in (np.ascontiguousarray, np.asfortranarray):
        np.testing.assert_allclose(Multiplier(weights)(laid(X)), X @ weights, 0, 1e-12)
        np.testing.assert_array_equal(column_range(laid(gappy)), [low, high])
        np.testing.assert_allclose(rescaling(laid(gappy)), expected, 1e-6)
        with pytest.raises(NonFiniteError):
            rescaling(laid(np.vstack((X, X[:1] - np.inf))))
