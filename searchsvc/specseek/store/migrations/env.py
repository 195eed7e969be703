"""Alembic's entry point. `Database` hands it a connection that already holds the lock for migrating."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], transactional_ddl=True)
context.run_migrations()
