from dataclasses import replace

import numpy as np
import pytest

from benchmarks.files import data_of
from rankwise.training.artifact import Unreadable, pack, unpack
from rankwise.training.fit import fit
from rankwise.training.imputation import ImputerOptions
from rankwise.training.options import FitOptions
from tests.planted import DEGENERATE_TABLES, planted_ratings

OPTIONS = {
    "bayesian": FitOptions(imputer=ImputerOptions("bayesian")),
    "classic": FitOptions(imputer=ImputerOptions("classic")),
    "events": FitOptions(events=True),
}


def stored(artifact):
    return np.frombuffer(b"".join(artifact.chunks()), np.uint8)


@pytest.mark.parametrize("kind", OPTIONS)
@pytest.mark.parametrize("table", ["planted", *DEGENERATE_TABLES])
def test_a_model_is_finite_and_comes_back_whole(kind, table):
    ratings = planted_ratings(60, 40) if table == "planted" else DEGENERATE_TABLES[table]
    first = pack(fit(data_of(ratings), OPTIONS[kind])[0])
    assert pack(unpack(first.layout, stored(first))).layout == first.layout


def test_a_fit_repeats_exactly():
    first, second = (pack(fit(data_of(planted_ratings(300, 200)), FitOptions())[0]) for _ in range(2))
    assert first.layout == second.layout


def test_what_is_not_finite_is_never_stored_and_what_is_damaged_never_read():
    model = fit(data_of(planted_ratings(60, 40)), FitOptions())[0]
    with pytest.raises(ValueError, match=r"popularity\.mean is not finite"):
        pack(replace(model, popularity=replace(model.popularity, mean=np.nan)))
    artifact = pack(model)
    layout, data = artifact.layout, stored(artifact)
    fewer = {name: array for name, array in layout["arrays"].items() if name != "space.values"}
    for broken in (
        {"format": 3},
        {"crc32": 0},
        {"arrays": fewer},
        {"scalars": layout["scalars"] | {"other": 1}},
    ):
        with pytest.raises(Unreadable):
            unpack(layout | broken, data)
