import numpy as np
import pytest

from benchmarks.files import data_of
from rankwise.data.interactions import Index, Interactions, TrainingData
from rankwise.data.splits import hold_out
from rankwise.linalg.sparse import SparseRows
from rankwise.training.fit import fit, fit_tuned
from rankwise.training.options import FitOptions
from rankwise.training.refit import tuning_of
from tests.training.test_fit import planted


def test_a_refit_is_as_accurate_as_a_cold_fit_though_newcomers_shift_every_row():
    split, options = hold_out(Interactions.of_matrix(planted()), seed=1), FitOptions()
    table, held = data_of(split.train), split.held.matrix()
    dense = split.train.matrix().to_dense()[5:, 2:]
    rows, columns = np.nonzero(dense)
    fewer = SparseRows.from_entries(rows, columns, dense[rows, columns], dense.shape)
    earlier, _ = fit(
        TrainingData(
            Index.of(table.users.keys[5:]), Index.of(table.items.keys[2:]), Interactions.of_matrix(fewer)
        ),
        options,
    )

    def rmse(model):
        users = np.repeat(table.users.keys, held.counts)
        forecast = model.ratings.imputer.predict(model.ratings.user_factors, users, held.columns)
        return np.sqrt(np.mean((forecast.rating - held.values) ** 2))

    warm = fit_tuned(table, options, tuning_of(earlier, table, options))
    assert rmse(warm) == pytest.approx(rmse(fit(table, options)[0]), rel=0.02)
    assert warm.ratings.imputer.calibration == earlier.ratings.imputer.calibration
