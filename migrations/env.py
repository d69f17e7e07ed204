"""Runs migrations inside the transaction that `rankwise.store.migrate` has opened."""

from alembic import context

from rankwise.store.schema import metadata

context.configure(connection=context.config.attributes["connection"], target_metadata=metadata)
context.run_migrations()
