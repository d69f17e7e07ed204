"""Fits in memory, with no SQL on either side."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.files import data_of
from benchmarks.generated import with_dates
from benchmarks.speed import peers
from benchmarks.speed.measure import report, timed
from benchmarks.speed.svd import peer_values
from rankwise.data.interactions import Interactions
from rankwise.data.splits import random_folds
from rankwise.linalg.sparse import SparseRows
from rankwise.models.interaction_svd import fit_interaction_svd
from rankwise.models.ratings.bayesian.training import fit_bayesian
from rankwise.models.ratings.imputer import Imputer
from rankwise.training.fit import fit
from rankwise.training.options import FitOptions

# The tuned cmfrec was both the fastest and the most accurate of seven settings tried on MovieLens 1M.
RMSE_PEERS = {
    "cmfrec": (peers.cmfrec, 4),
    "cmfrec-tuned": (partial(peers.cmfrec, k=10, lambda_=15.0), 4),
    "myfm": (peers.myfm, 50),
    "svd++": (peers.svdpp, 50),
}


def whole_fit(ratings: SparseRows) -> None:
    dated, matrix = data_of(with_dates(ratings)), peers.as_scipy(ratings)
    ours = timed(lambda: fit(dated, FitOptions(max_rank=128)))[0]
    theirs = [timed(peers.cmfrec(ratings))[0], timed(lambda: peers.fit_implicit(matrix))[0]]
    with threadpool_limits(1):  # its fastest setting in svd.py
        theirs.append(timed(lambda: peer_values(matrix))[0])
    parts = " + ".join(f"{seconds:.1f}" for seconds in theirs)
    report("Whole fit, dated", f"{ours:.1f} s", f"cmfrec + implicit + svds, {parts} s", sum(theirs) / ours, 4)


def race_to_rmse(ratings: SparseRows, names: Sequence[str]) -> None:
    """Our time is that of the cold fit with the fewest sweeps that reaches the peer's final error."""
    split = next(random_folds(Interactions.of_matrix(ratings), 5, seed=0))
    train, users, items = split.train.matrix(), split.held.entry_users(), split.held.items

    def rmse(predicted: np.ndarray) -> float:
        clipped = np.clip(
            np.nan_to_num(predicted, nan=train.values.mean()), train.values.min(), train.values.max()
        )
        return float(np.sqrt(np.mean((clipped - split.held.values) ** 2)))

    def fit_ours(sweeps: int | None) -> peers.Predict:
        model = fit_bayesian(train, fit_interaction_svd(train), None, sweeps=sweeps)[0]
        imputer = Imputer(model, model.scale, None)
        factors = imputer.fold_in(train)
        return lambda users, items: imputer.moments(factors, users, items)[0]

    ours = []
    for sweeps in (1, 2, 3, 4, None):
        seconds, predict = timed(partial(fit_ours, sweeps))
        ours.append((rmse(predict(users, items)), seconds))
    print("Our whole fit of the ratings: RMSE {:.4f} in {:.2f} s".format(*ours[-1]))
    for name in names:
        prepare, target = RMSE_PEERS[name]
        their_seconds, predict = timed(prepare(train))
        their_error = rmse(predict(users, items))
        error, seconds = next((run for run in ours if run[0] <= their_error), (ours[-1][0], np.inf))
        theirs = f"{name}, {their_error:.4f} in {their_seconds:.1f} s"
        report("Time to RMSE", f"{error:.4f} in {seconds:.2f} s", theirs, their_seconds / seconds, target)
