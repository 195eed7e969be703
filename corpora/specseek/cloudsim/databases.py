"""Routes for managed databases."""

from typing import Annotated

from fastapi import APIRouter, Path

from specseek.cloudsim.cloud import NAME_TAKEN, NOT_FOUND, TheCloud, found
from specseek.cloudsim.models import Backup, Database, NewDatabase

router = APIRouter(prefix="/databases", tags=["databases"])
DatabaseId = Annotated[str, Path(description="The database's id, not its name.", examples=["db-1"])]


@router.get("", summary="List databases")
async def list_databases(cloud: TheCloud) -> list[Database]:
    """All managed databases with their id, name, engine and size."""
    return list(cloud.databases.values())


@router.post("", summary="Create a database", status_code=201, responses=NAME_TAKEN)
async def create_database(cloud: TheCloud, new: NewDatabase) -> Database:
    """Provision a new PostgreSQL, MySQL or Redis database."""
    return cloud.add_database(new.name, new.engine, new.storage_gb)


@router.get("/{id}", summary="Get a database", responses=NOT_FOUND)
async def get_database(cloud: TheCloud, id: DatabaseId) -> Database:
    """The details of one database."""
    return found(cloud.databases, id, "database")


@router.delete("/{id}", summary="Delete a database", status_code=204, responses=NOT_FOUND)
async def delete_database(
    cloud: TheCloud, id: Annotated[str, Path(description="The database's id, not its name.", examples=["db-2"])]
) -> None:
    """Destroy a database with all its data and backups. This cannot be undone."""
    found(cloud.databases, id, "database")
    del cloud.databases[id]
    cloud.backups = {key: backup for key, backup in cloud.backups.items() if backup.database_id != id}


@router.get("/{id}/backups", summary="List a database's backups", responses=NOT_FOUND)
async def list_backups(cloud: TheCloud, id: DatabaseId) -> list[Backup]:
    """The snapshots that have been taken of a database, oldest first."""
    found(cloud.databases, id, "database")
    return [backup for backup in cloud.backups.values() if backup.database_id == id]


@router.post("/{id}/backups", summary="Back up a database", status_code=201, responses=NOT_FOUND)
async def create_backup(cloud: TheCloud, id: DatabaseId) -> Backup:
    """Take a snapshot of a database's data now."""
    return cloud.add_backup(found(cloud.databases, id, "database"))
