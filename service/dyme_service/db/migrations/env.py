"""Alembic's entry point: it migrates inside the transaction that `upgrade` was given."""

from alembic import context

if __name__ == "env_py":  # The name under which Alembic loads it.
    context.configure(connection=context.config.attributes["connection"])
    context.run_migrations()
