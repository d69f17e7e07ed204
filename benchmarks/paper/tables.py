"""The studies as text."""

from collections.abc import Iterable, Sequence
from itertools import product
from typing import get_args

import numpy as np
from scipy.stats import skew

from benchmarks.paper.curves import CAPPED_RANK, LOW_RANKS, MAPES
from benchmarks.paper.study import MAX_RANDOM_RATINGS, PAPER_MAPE, SPARSITIES, Study
from rankwise.cli.output import Figure, print_table
from rankwise.dataset_settings import DatasetSettings
from rankwise.models.neighbors.svd import Axis

TARGET = DatasetSettings().target_precision

Row = dict[str, str]


def print_tables(studies: Sequence[Study]) -> None:
    _print("Sizes", map(_sizes, studies))
    _print("Singular values", map(_spectrum, studies))
    for study in studies:
        _print(f"Precision among users: {study.name}", _precision_by_rank(study))
    _print(f"Smallest rank that keeps {TARGET:.0%}", _ranks_for_target(studies))
    low, high = PAPER_MAPE
    _print(f"Error of the estimate (the paper's MAPE: {low:.0%} to {high:.0%})", _errors(studies))
    _print("MAPE among users on random matrices, by sparsity", _random_matrix_errors(studies))
    print(f"\n-: undefined or left out. Long spectra are measured to rank {CAPPED_RANK} only, and random")
    print(f"matrices of over {MAX_RANDOM_RATINGS:,} ratings not at all.")


def _sizes(study: Study) -> Row:
    return {
        "Set": study.name,
        "Users": _cell(study.ratings.height, ","),
        "Items": _cell(study.ratings.width, ","),
        "Ratings": _cell(len(study.ratings.values), ","),
        "Sparsity": _cell(study.sparsity, ".2%"),
        "Tied user triplets": _cell(study.curves.report.users.tied_share),
        "Ranks measured": _cell(len(study.curves.ranks), ","),
    }


def _spectrum(study: Study) -> Row:
    values = study.curves.singular_values
    of_all = {"Min": np.min, "Median": np.median, "Mean": np.mean, "SD": np.std, "Skewness": skew}
    return {"Set": study.name, "Max": _cell(values[0], ",.2f")} | {
        name: _cell(statistic(values) if study.curves.whole else None, ",.2f")
        for name, statistic in of_all.items()
    }


def _precision_by_rank(study: Study) -> Iterable[Row]:
    curves = study.curves
    columns = {
        "Sampled": curves.sampled("users"),
        "Estimated": curves.estimated(),
        "Random projection": study.projected,
        "Recall@10": curves.recall("users"),
    }
    for rank in curves.ranks:
        if rank.bit_count() == 1 or rank == curves.ranks[-1]:
            shares = {name: _cell(column[rank - 1]) for name, column in columns.items()}
            yield {"Rank": _cell(rank, ",")} | shares


def _ranks_for_target(studies: Sequence[Study]) -> Iterable[Row]:
    for study, axis in product(studies, get_args(Axis)):
        curves = study.curves
        sampled = curves.among(axis).smallest_rank(TARGET)
        yield {
            "Set": study.name,
            "Among": axis,
            "Sampled": _cell(sampled, ","),
            "Recall@10 there": _cell(curves.recall(axis)[sampled - 1] if sampled else None),
            "Estimated": _cell(curves.smallest_estimated_rank(TARGET), ","),
        }


def _errors(studies: Sequence[Study]) -> Iterable[Row]:
    for study, axis in product(studies, get_args(Axis)):
        curves = study.curves
        low_errors = curves.errors(axis)[np.isin(curves.ranks, LOW_RANKS)]
        yield (
            {"Set": study.name, "Among": axis}
            | {f"MAPE, {span}": _cell(mape(curves, axis)) for span, mape in MAPES.items()}
            | {
                f"Worst, {LOW_RANKS[0]} to {LOW_RANKS[-1]}": _cell(
                    max(low_errors, key=abs, default=None), "+.1%"
                )
            }
        )


def _random_matrix_errors(studies: Sequence[Study]) -> Iterable[Row]:
    for study, (span, mape) in product(studies, MAPES.items()):
        mapes = {sparsity: mape(curves, "users") for sparsity, curves in study.random_by_sparsity.items()}
        cells = {f"{sparsity:.0%}": _cell(mapes.get(sparsity)) for sparsity in SPARSITIES}
        yield {"Shape of": study.name, "Over": span} | cells


def _cell(value: float | None, spec: str = ".1%") -> Figure:
    return Figure("-" if value is None or np.isnan(value) else format(value, spec))


def _print(title: str, rows: Iterable[Row]) -> None:
    rows = list(rows)
    print(f"\n{title}")
    print_table(list(rows[0]), (list(row.values()) for row in rows))
