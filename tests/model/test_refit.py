import numpy as np
import pytest

from app.model.fit import fit
from app.model.holdout import hold_out
from app.model.index import Index
from app.model.matrices.sparse import SparseRows
from app.model.refit import inherit, refit
from app.model.table import FitOptions, Table
from benchmarks.files import table_of
from tests.model.test_fit import planted


def test_a_refit_is_as_accurate_as_a_cold_fit_though_newcomers_shift_every_row():
    split, options = hold_out(planted(), seed=1), FitOptions()
    table, held = table_of(split.train), split.held
    dense = split.train.to_dense()[5:, 2:]
    rows, columns = np.nonzero(dense)
    fewer = SparseRows.from_entries(rows, columns, dense[rows, columns], dense.shape)
    earlier, rehearsal = fit(
        Table(Index.of(table.users.keys[5:]), Index.of(table.items.keys[2:]), fewer), options
    )

    def rmse(model):
        users = np.repeat(table.users.keys, held.counts)
        forecast = model.ratings.imputer.forecast(model.ratings.tastes, users, held.columns)
        return np.sqrt(np.mean((forecast.rating - held.values) ** 2))

    warm = refit(table, options, inherit(earlier, rehearsal.lists.choice, table, options))
    assert rmse(warm) == pytest.approx(rmse(fit(table, options)[0]), rel=0.02)
    assert warm.ratings.imputer.calibration == earlier.ratings.imputer.calibration
