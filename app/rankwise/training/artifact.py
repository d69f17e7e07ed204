"""The stored form of a model: named arrays in one run of bytes, and a JSON layout with a format number.

The layout gives each array's type, shape and offset, and each scalar's value, under a name such as
`space.values`. Those names are fixed below, so Python's own classes and fields may be renamed freely.
To change what is stored, raise FORMAT and convert the stored layouts in a migration.
"""

import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from itertools import chain
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rankwise.data.interactions import Index, Interactions, TrainingData
from rankwise.data.scale import Scale
from rankwise.linalg.mapped import pieces
from rankwise.models.lists.affinity import Affinity
from rankwise.models.lists.charts import Chart
from rankwise.models.lists.item_weights import ItemWeights
from rankwise.models.lists.model import ListModel
from rankwise.models.lists.normalizer import Normalizer
from rankwise.models.lists.ranker import Ranker
from rankwise.models.lists.tail_rows import Recent
from rankwise.models.lists.transitions import Transitions
from rankwise.models.lists.trend import Trend
from rankwise.models.lists.type_weights import TypeWeights
from rankwise.models.model import Model, RatingModel
from rankwise.models.neighbors.precision.estimate import Curve
from rankwise.models.neighbors.precision.neighbor_quality import NeighborQuality
from rankwise.models.neighbors.precision.report import AxisPrecision, Precision
from rankwise.models.neighbors.svd import NeighborSvd
from rankwise.models.popularity import Popularity
from rankwise.models.ratings.bayesian.model import Bayesian, Prior
from rankwise.models.ratings.bayesian.solve import Factors
from rankwise.models.ratings.classic import Classic, Filling
from rankwise.models.ratings.imputer import Calibration, Imputer
from rankwise.models.suspects.report import Figure, Suspects
from rankwise.models.suspects.signs import Signs

FORMAT = 2
ALIGNMENT = 64
CHUNK_BYTES = 4 * 2**20


class Unreadable(Exception):
    """A stored model is damaged, or in a format that this release does not know."""


@dataclass(frozen=True)
class _Part:
    """A class, and the stored names of its fields in the order of its constructor.

    A name that is a key of `parts` is a part itself. `a|b` is whichever of two parts is there, and `a?` may
    be None.
    """

    build: Callable[..., Any]
    names: str
    parts: dict[str, "_Part"]


def _part(build: Callable[..., Any], names: str, **parts: _Part) -> _Part:
    return _Part(build, names, parts)


_INDEX = _part(Index, "keys rows_by_key")
_SCALE = _part(Scale, "centre unit levels discrete")
_AXIS = _part(
    AxisPrecision,
    "precision? margin? neighbor_recall? tied_share? triplets exact rough? quality?",
    rough=_part(Curve, "precision margin"),
    quality=_part(NeighborQuality, "ranks ndcg margins"),
)
_FIGURE = _part(Figure, "values usual")
_TABLE = _part(ItemWeights, "targets strengths")
_MODEL = _part(
    Model,
    "data popularity space precision lists chart? ratings? suspects?",
    data=_part(
        TrainingData,
        "users items interactions rounded guests?",
        users=_INDEX,
        items=_INDEX,
        interactions=_part(Interactions, "starts items values width times? types? sessions?"),
    ),
    popularity=_part(Popularity, "like_threshold? mean deviation support likes shrunk_means lowest highest"),
    space=_part(NeighborSvd, "values user_vectors item_vectors user_quantized item_quantized"),
    precision=_part(Precision, "users items frobenius_error value_sums", users=_AXIS, items=_AXIS),
    lists=_part(
        ListModel,
        "normalizer affinity trend traits support ranker? recent? link_units? link_totals? skips_lone_views? "
        "buying_again?",
        normalizer=_part(
            Normalizer,
            "event_unit spread hated_below usual_gap worth",
            worth=_part(TypeWeights, "rating purchase view cart"),
        ),
        affinity=_part(
            Affinity,
            "vectors scales lengths hits gains item_weights item_weight_gain baseline target_scales weights"
            " slopes transitions together repeat_gain",
            item_weights=_TABLE,
            together=_TABLE,
            transitions=_part(
                Transitions,
                "forward backward adjacent low_rank",
                forward=_TABLE,
                backward=_TABLE,
                adjacent=_TABLE,
            ),
        ),
        trend=_part(Trend, "counts first_ages times"),
        ranker=_part(Ranker, "weights biases outputs cold_trust? newcomer_trust?"),
        recent=_part(Recent, "start users items values times types sessions"),
    ),
    chart=_part(Chart, "scores clock purchases_only"),
    ratings=_part(
        RatingModel,
        "imputer user_factors",
        imputer=_part(
            Imputer,
            "bayesian|classic scale calibration?",
            bayesian=_part(
                Bayesian,
                "rank scale items item_features user_prior noise item_embeddings least_count residual_weight"
                " drift_weight",
                scale=_SCALE,
                items=_part(Factors, "means variances correlation confidence"),
                user_prior=_part(Prior, "weights precision"),
            ),
            classic=_part(
                Classic,
                "filling directions direction_sums profile_factors average_factors",
                filling=_part(Filling, "level? profile"),
            ),
            scale=_SCALE,
            calibration=_part(Calibration, "low middle high"),
        ),
    ),
    suspects=_part(
        Suspects,
        "users scores signs counts obscurity coherence agreement bias campaigns raters suspicious_raters",
        signs=_part(Signs, "blind_choice no_taste blind_ratings no_bias"),
        **dict.fromkeys(("obscurity", "coherence", "agreement", "bias"), _FIGURE),
    ),
)


@dataclass(frozen=True)
class Artifact:
    """A model ready to be stored. `runs` are the bytes of its arrays and their padding, not yet copied."""

    layout: dict[str, Any]
    runs: list[NDArray[np.uint8]]

    def chunks(self) -> Iterator[bytes]:
        """The bytes, in chunks that one short transaction can write."""
        pending = bytearray()
        for piece in chain.from_iterable(map(pieces, self.runs)):
            pending += piece.data
            if len(pending) >= CHUNK_BYTES:
                yield bytes(pending)
                pending.clear()
        yield bytes(pending)


def pack(model: Model) -> Artifact:
    """Lay a model out for storage. Raises ValueError on NaN or infinity, so no such model is ever stored."""
    arrays, scalars, size = {}, {}, 0
    runs: list[NDArray[np.uint8]] = []
    for name, value in _named_values(_MODEL, model, ""):
        content = np.ascontiguousarray(value)
        if content.dtype.kind == "f" and not all(np.isfinite(piece).all() for piece in pieces(content)):
            raise ValueError(f"{name} is not finite")
        if not isinstance(value, np.ndarray):
            scalars[name] = content.item()
            continue
        arrays[name] = {"dtype": value.dtype.str, "shape": value.shape, "offset": size}
        runs += content.reshape(-1).view(np.uint8), np.zeros(-value.nbytes % ALIGNMENT, np.uint8)
        size += value.nbytes + len(runs[-1])
    layout = {"format": FORMAT, "bytes": size, "crc32": _checksum(runs), "arrays": arrays, "scalars": scalars}
    return Artifact(layout, runs)


def unpack(layout: dict[str, Any], data: NDArray[np.uint8]) -> Model:
    """The model whose arrays are read-only views of `data`. Raises Unreadable."""
    try:
        if (layout["format"], layout["bytes"], layout["crc32"]) != (FORMAT, len(data), _checksum([data])):
            raise ValueError("the format, size or checksum is not the one expected")
        values, content = dict(layout["scalars"]), data.data.toreadonly()
        for name, array in layout["arrays"].items():
            flat = np.frombuffer(content, array["dtype"], prod(array["shape"]), array["offset"])
            values[name] = flat.reshape(array["shape"])
        model: Model = _build(_MODEL, values, "")
        if values:
            raise ValueError(f"{min(values)} is no part of a model")
    except (LookupError, TypeError, ValueError) as error:
        raise Unreadable(str(error)) from error
    return model


def _checksum(runs: list[NDArray[np.uint8]]) -> int:
    checksum = 0
    for piece in chain.from_iterable(map(pieces, runs)):
        checksum = zlib.crc32(piece.data, checksum)
    return checksum


def _named_values(part: _Part, holder: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    """Every array and scalar under `holder`, by its stored name. What is None is left out."""
    values = holder if isinstance(holder, tuple) else [getattr(holder, f.name) for f in fields(holder)]
    for options, value in zip(part.names.split(), values, strict=True):
        for name in options.rstrip("?").split("|") if value is not None else ():
            if name not in part.parts:
                yield prefix + name, value
            elif type(value) is part.parts[name].build:
                yield from _named_values(part.parts[name], value, f"{prefix}{name}.")


def _build(part: _Part, values: dict[str, Any], prefix: str) -> Any:
    """Take a part's values out of `values`, and build it. None if it has none."""
    arguments = []
    for options in part.names.split():
        found = (
            _build(part.parts[name], values, f"{prefix}{name}.")
            if name in part.parts
            else values.pop(prefix + name, None)
            for name in options.rstrip("?").split("|")
        )
        arguments.append(next((value for value in found if value is not None), None))
    missing = {name for name, value in zip(part.names.split(), arguments, strict=True) if value is None}
    if len(missing) == len(arguments):
        return None
    if required := [name for name in missing if not name.endswith("?")]:
        raise ValueError(f"{prefix}{min(required)} is missing")
    return part.build(*arguments)
