"""Convert stored models from format 1 to format 2, and record which users and items each one holds.

Format 1 named Python classes and fields. The bytes of the arrays stay as they are, and only the layout that
describes them is rewritten. A model that cannot be converted is left alone, to be dropped and refitted.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

# Patterns in a format 1 name, applied in order, and what format 2 has there.
RENAMED = {
    r"^table\.ratings\.columns": "data.interactions.items",
    r"^table\.ratings": "data.interactions",
    r"^table": "data",
    r"^ratings\.(lowest|highest)": r"popularity.\1",
    r"_codes$": "_quantized",
    r"^affinity\.directions": "affinity.vectors",
    r"^affinity\.steps": "affinity.scales",
    r"\.links\.": ".item_weights.",
    r"\.link_gain": ".item_weight_gain",
    r"^affinity\.yardstick": "lists.normalizer",
    r"^affinity": "lists.affinity",
    r"\.tastes$": ".user_factors",
    r"_taste$(?<!no_taste)": "_factors",
    r"\.trust$": ".confidence",
    r"\.item_places": ".item_features",
    r"\.item_bearings": ".item_embeddings",
    r"\.leaning_weight": ".residual_weight",
    r"leaning": "bias",
}


def upgrade() -> None:
    op.add_column("users", sa.Column("merge_revision", sa.BigInteger, nullable=False, server_default="0"))
    removed = sa.text("(name IS NULL OR excluded)")
    op.create_index(
        "ix_users_removed",
        "users",
        ["dataset_id", "revision"],
        sqlite_where=removed,
        postgresql_where=removed,
    )
    op.add_column("models", sa.Column("holds_erased", sa.Boolean, nullable=False, server_default=sa.false()))
    op.add_column("models", sa.Column("user_bitmap", sa.LargeBinary))
    op.add_column("models", sa.Column("item_bitmap", sa.LargeBinary))
    # Requests now find the users excluded since a model by their revision.
    op.execute(
        "UPDATE users SET revision = (SELECT revision FROM datasets WHERE id ="
        " users.dataset_id) WHERE excluded"
    )
    op.execute(
        "UPDATE models SET holds_erased = revision < (SELECT erasure_revision FROM datasets"
        " WHERE id = models.dataset_id)"
    )
    # A refit is due, for what the converted models lack.
    op.execute("UPDATE datasets SET attempted_revision = 0")

    connection = op.get_bind()
    for model_id in connection.scalars(sa.text("SELECT id FROM models")).all():
        stored = sa.text("SELECT layout, summary FROM models WHERE id = :id")
        layout, summary = map(json.loads, connection.execute(stored, {"id": model_id}).one())
        summary.pop("rehearsed", None)
        if summary["quality"]:
            summary["quality"] |= {"split": "random", "trending_baseline": None}
        changes = {"summary": json.dumps(summary | {"strays": 0})}
        try:
            changes |= _converted(connection, model_id, layout)
        except (LookupError, TypeError, ValueError):
            changes["layout"] = json.dumps(layout)
        assignments = ", ".join(f"{column} = :{column}" for column in changes)
        connection.execute(
            sa.text(f"UPDATE models SET {assignments} WHERE id = :id"), {"id": model_id, **changes}
        )


def _converted(connection: sa.Connection, model_id: str, layout: dict[str, Any]) -> dict[str, Any]:
    arrays: dict[str, Any] = {}
    scalars: dict[str, Any] = {"popularity.lowest": 1.0, "popularity.highest": 1.0}  # events had neither
    for name, leaf in _leaves(layout["tree"], ""):
        for old, new in RENAMED.items():
            name = re.sub(old, new, name)
        (arrays if isinstance(leaf, dict) else scalars)[name] = leaf
    _complete_lists(arrays, scalars)
    described = {
        "format": 2,
        "bytes": layout["bytes"],
        "crc32": layout["crc32"],
        "arrays": arrays,
        "scalars": scalars,
    }
    columns: dict[str, Any] = {"layout": json.dumps(described)}
    for axis in ("user", "item"):
        keys = arrays[f"data.{axis}s.keys"]
        data = _first_bytes(connection, model_id, keys["offset"] + 4 * keys["shape"][0])
        held = np.frombuffer(data, keys["dtype"], keys["shape"][0], keys["offset"])
        bits = np.zeros(min(held.max() + 1, 2**31), bool)
        bits[held] = True
        columns[f"{axis}_bitmap"] = np.packbits(bits, bitorder="little").tobytes()
    return columns


def _complete_lists(arrays: dict[str, Any], scalars: dict[str, Any]) -> None:
    """Format 1 knew nothing of time, so a converted model is that of a log with no order."""
    items = arrays["data.items.keys"]["shape"][0]
    empty = {
        "affinity.transitions.low_rank": ("<f4", [0, 0]),
        "trend.counts": ("<f4", [0, 0]),
        "trend.first_ages": ("<f4", [0]),
        "trend.times": ("<i8", [0]),
        "traits": ("<f4", [items, 0]),
    }
    for table in ("transitions.forward", "transitions.backward", "transitions.adjacent", "together"):
        empty[f"affinity.{table}.targets"] = "<i4", [items, 0]
        empty[f"affinity.{table}.strengths"] = "<f4", [items, 0]
    for name, (dtype, shape) in empty.items():
        arrays[f"lists.{name}"] = {"dtype": dtype, "shape": shape, "offset": 0}
    rated = "popularity.like_threshold" in scalars
    hated_below = scalars["popularity.mean"] - scalars["popularity.deviation"] if rated else 0.0
    del scalars["lists.affinity.chance_power"]
    scalars["lists.normalizer.hated_below"] = float(np.float32(hated_below))
    scalars["lists.affinity.repeat_gain"], scalars["lists.normalizer.usual_gap"] = 0.0, 1.0
    for kind, worth in {"rating": 1.0, "purchase": 1.0, "view": 0.3, "cart": 0.8}.items():
        scalars[f"lists.normalizer.worth.{kind}"] = worth
    arrays["lists.support"] = arrays["popularity.support"]
    if "ratings.imputer.bayesian.rank" in scalars:
        scalars["ratings.imputer.bayesian.drift_weight"] = 0.0


def _leaves(node: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    """The arrays and scalars of a format 1 tree, by their dotted names."""
    for name, child in node["fields"].items():
        if isinstance(child, dict) and "class" in child:
            yield from _leaves(child, f"{prefix}{child['class'].lower() if name == 'model' else name}.")
        elif child is not None:
            yield prefix + name, child


def _first_bytes(connection: sa.Connection, model_id: str, count: int) -> bytes:
    """At least `count` bytes from the start of a model, without reading all of a large one."""
    chunk = sa.text("SELECT data FROM model_chunks WHERE owner_id = :id AND position = :position")
    parts: list[bytes] = []
    while sum(map(len, parts)) < count:
        parts.append(bytes(connection.scalar(chunk, {"id": model_id, "position": len(parts)})))
    return b"".join(parts)
