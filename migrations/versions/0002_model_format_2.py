"""Record which users and items each stored model holds."""

import json

import numpy as np
import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("users", sa.Column("merge_revision", sa.BigInteger, nullable=False, server_default="0"))
    op.add_column("models", sa.Column("holds_erased", sa.Boolean, nullable=False, server_default=sa.false()))
    op.add_column("models", sa.Column("user_bitmap", sa.LargeBinary))
    op.add_column("models", sa.Column("item_bitmap", sa.LargeBinary))
    op.execute(
        "UPDATE models SET holds_erased = revision <"
        " (SELECT erasure_revision FROM datasets WHERE id = models.dataset_id)"
    )
    connection = op.get_bind()
    for model_id, layout in connection.execute(
        sa.text("SELECT id, layout FROM models WHERE status = 'published'")
    ).all():
        chunks = sa.text("SELECT data FROM model_chunks WHERE owner_id = :id ORDER BY position")
        data = b"".join(connection.scalars(chunks, {"id": model_id}))
        table, bitmaps = json.loads(layout)["tree"]["fields"]["table"]["fields"], {}
        for axis in ("users", "items"):
            keys = table[axis]["fields"]["keys"]
            held = np.frombuffer(data, keys["dtype"], keys["shape"][0], keys["offset"])
            bitmaps[axis] = np.packbits(np.bincount(held), bitorder="little").tobytes()
        update = "UPDATE models SET user_bitmap = :users, item_bitmap = :items WHERE id = :id"
        connection.execute(sa.text(update), {"id": model_id, **bitmaps})
