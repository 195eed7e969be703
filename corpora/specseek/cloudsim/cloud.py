"""CloudSim's data, and the rules that more than one route needs."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, TypeVar

from fastapi import Depends, HTTPException, Path, Request

from specseek.cloudsim.models import (
    Application,
    Backup,
    Color,
    Database,
    Deployment,
    Engine,
    Level,
    LogLine,
    NewApplication,
    Problem,
)

T = TypeVar("T")

NOT_FOUND: dict[int | str, dict[str, Any]] = {404: {"model": Problem, "description": "Nothing has this id."}}
NAME_TAKEN: dict[int | str, dict[str, Any]] = {409: {"model": Problem, "description": "The name is taken."}}


@dataclass
class Hosted:
    """An application with its slots, variables and logs."""

    application: Application
    slots: dict[Color, str | None]
    live: Color = "blue"
    variables: dict[str, str] = field(default_factory=lambda: {"LOG_LEVEL": "info"})
    logs: list[LogLine] = field(default_factory=list)

    @property
    def idle(self) -> Color:
        return "green" if self.live == "blue" else "blue"

    def log(self, message: str, level: Level = "info") -> None:
        self.logs.append(LogLine(time=datetime.now(UTC), level=level, message=message))


class Cloud:
    def __init__(self, deploy_seconds: float) -> None:
        self.deploy_time = timedelta(seconds=deploy_seconds)
        self.applications: dict[str, Hosted] = {}
        self.deployments: dict[str, Deployment] = {}
        self.databases: dict[str, Database] = {}
        self.backups: dict[str, Backup] = {}
        self._issued: Counter[str] = Counter()
        self._fill()

    def new_id(self, prefix: str) -> str:
        self._issued[prefix] += 1
        return f"{prefix}-{self._issued[prefix]}"

    def add_application(self, new: NewApplication) -> Hosted:
        refuse_taken(new.name, (hosted.application for hosted in self.applications.values()))
        application = Application(
            id=self.new_id("app"), status="running" if new.replicas else "stopped", restarts=0, **new.model_dump()
        )
        self.applications[application.id] = Hosted(application, {"blue": new.version, "green": None})
        return self.applications[application.id]

    def add_database(self, name: str, engine: Engine, storage_gb: int) -> Database:
        refuse_taken(name, self.databases.values())
        database = Database(id=self.new_id("db"), name=name, engine=engine, storage_gb=storage_gb, status="running")
        self.databases[database.id] = database
        return database

    def deploy(self, hosted: Hosted, version: str, slot: Color) -> Deployment:
        deployment = Deployment(
            id=self.new_id("dep"),
            application_id=hosted.application.id,
            version=version,
            slot=slot,
            status="in_progress",
            created_at=datetime.now(UTC),
        )
        self.deployments[deployment.id] = deployment
        return deployment

    def finish_deployments(self) -> None:
        """State advances only when it is read, so that nothing runs in the background."""
        started_before = datetime.now(UTC) - self.deploy_time
        for deployment in self.deployments.values():
            if deployment.status != "in_progress" or deployment.created_at > started_before:
                continue
            hosted = self.applications[deployment.application_id]
            if deployment.version.endswith("-broken"):
                deployment.status = "failed"
                hosted.log(f"Version {deployment.version} did not start", "error")
                continue
            deployment.status = "succeeded"
            hosted.slots[deployment.slot] = deployment.version
            hosted.log(f"Version {deployment.version} runs in slot {deployment.slot}")
            if deployment.slot == hosted.live:
                hosted.application.version = deployment.version

    def _fill(self) -> None:
        for name, description, replicas, previous, version in (
            ("frontend", "The web shop", 3, "1.7.2", "1.8.0"),
            ("backend-api", "The shop's REST API", 2, "2.3.0", "2.3.1"),
            ("batch-processor", "Nightly invoices", 0, "0.9.3", "0.9.4"),
        ):
            hosted = self.add_application(
                NewApplication(name=name, description=description, replicas=replicas, version=version)
            )
            hosted.slots["green"] = previous
            self.deploy(hosted, version, "blue").status = "succeeded"
            for job in range(1, 46):
                if job % 15:
                    hosted.log(f"Job {job} finished")
                else:
                    hosted.log(f"Job {job} timed out", "error")
        orders = self.add_database("orders", "postgres", 100)
        self.add_database("sessions", "redis", 5)
        self.add_backup(orders)

    def add_backup(self, database: Database) -> Backup:
        backup = Backup(id=self.new_id("bak"), database_id=database.id, created_at=datetime.now(UTC))
        self.backups[backup.id] = backup
        return backup


def found(things: Mapping[str, T], wanted: str, kind: str) -> T:
    if wanted not in things:
        raise HTTPException(404, f"No {kind} has the id {wanted!r}.")
    return things[wanted]


def refuse_taken(name: str, others: Iterable[Application | Database]) -> None:
    if any(other.name == name for other in others):
        raise HTTPException(409, f"The name {name!r} is taken.")


async def _cloud(request: Request) -> Cloud:
    cloud: Cloud = request.app.state.cloud
    cloud.finish_deployments()
    return cloud


TheCloud = Annotated[Cloud, Depends(_cloud)]


async def _hosted(
    cloud: TheCloud, id: Annotated[str, Path(description="The application's id, not its name.", examples=["app-2"])]
) -> Hosted:
    return found(cloud.applications, id, "application")


TheApplication = Annotated[Hosted, Depends(_hosted)]
