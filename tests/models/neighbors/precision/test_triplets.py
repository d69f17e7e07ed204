import numpy as np
import pytest
from numpy.testing import assert_allclose

from rankwise.models.neighbors.precision.triplets import tally_triplets
from rankwise.models.neighbors.svd import fit_space
from tests.planted import planted_ratings


def orders(vectors):
    """The sign of cos(i, j) − cos(i, k), once for each triplet of distinct rows."""
    vectors = vectors.astype(np.float64)
    units = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-300)
    cosines = units @ units.T
    i, j, k = np.ogrid[: len(units), : len(units), : len(units)]
    gaps = (cosines[:, :, None] - cosines[:, None, :])[(i != j) & (i != k) & (j < k)]
    return np.sign(gaps) * (np.abs(gaps) >= 1e-9)


def enumerated(design, vectors):
    before = orders(design.to_dense())
    shares = [np.mean((orders(vectors[:, : r + 1]) == before)[before != 0]) for r in range(vectors.shape[1])]
    return np.array(shares), np.count_nonzero(before), len(before)


@pytest.mark.parametrize("density", [0.05, 0.6])
def test_a_small_table_is_enumerated(density):
    design = planted_ratings(40, 25, density=density)
    vectors = fit_space(design, 10).user_vectors
    tally, (shares, untied, drawn) = tally_triplets(design, vectors), enumerated(design, vectors)
    assert (tally.exact, tally.untied, tally.drawn) == (True, untied, drawn)
    assert_allclose(tally.precision(), shares)
    assert not tally.margin().any()


@pytest.mark.parametrize("density", [0.03, 0.5])
def test_the_margin_covers_the_truth_about_95_times_in_100(density):
    design = planted_ratings(140, 60, density=density)
    vectors = fit_space(design, 6).user_vectors
    shares = enumerated(design, vectors)[0]
    tallies = [tally_triplets(design, vectors, seed, groups=4000) for seed in range(200)]
    assert not tallies[0].exact
    assert 0.91 < np.mean([(np.abs(t.precision() - shares) <= t.margin())[1:] for t in tallies]) < 0.985

    # The mean of them all would show a bias far smaller than one margin.
    bias = np.mean([tally.precision() for tally in tallies], axis=0) - shares
    assert np.all(np.abs(bias[1:]) < 2 * tallies[0].margin()[1:] / np.sqrt(len(tallies)))
