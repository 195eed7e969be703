"""CloudSim's request and response models. The descriptions here become its spec."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

Color = Literal["blue", "green"]
Status = Literal["running", "stopped"]
Engine = Literal["postgres", "mysql", "redis"]
Level = Literal["info", "warning", "error"]
Replicas = Annotated[int, Field(ge=0, le=20, description="How many instances run. 0 stops them all.", examples=[5])]
Version = Annotated[str, Field(min_length=1, max_length=64, description="The release's tag.", examples=["2.4.0"])]
Name = Annotated[str, Field(pattern=r"^[a-z][a-z0-9-]{0,39}$", description="A unique name.", examples=["reports"])]


class Input(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Problem(BaseModel):
    detail: str = Field(description="What went wrong.")


class Application(BaseModel):
    id: str = Field(description="The application's id, such as app-1.")
    name: Name
    description: str = Field(description="What the application is for.")
    status: Status = Field(description="Whether any instance runs.")
    replicas: Replicas
    version: Version
    restarts: int = Field(description="How often it has been restarted.")


class NewApplication(Input):
    name: Name
    description: str = Field("", description="What the application is for.")
    version: Version = "1.0.0"
    replicas: Replicas = 1


class ApplicationChange(Input):
    name: Name | None = Field(None, description="A new name.", examples=["orders-api"])
    description: str | None = Field(None, description="A new description.", examples=["Takes orders"])


class Scale(Input):
    replicas: Replicas


class Environment(Input):
    variables: dict[str, str] = Field(description="Each variable's value, by name.", examples=[{"LOG_LEVEL": "debug"}])


class Metrics(BaseModel):
    slot: Color = Field(description="The slot that was measured.")
    cpu_percent: float = Field(description="Mean CPU use of an instance, from 0 to 100.")
    memory_mb: int = Field(description="Mean memory use of an instance, in megabytes.")
    requests_per_second: float = Field(description="The load on the slot.")
    latency_p95_ms: float = Field(description="The 95th percentile of response time, in milliseconds.")
    error_rate: float = Field(description="The share of requests that failed, from 0 to 1. Above 0.05 is unhealthy.")


class LogLine(BaseModel):
    time: datetime = Field(description="When the line was written.")
    level: Level = Field(description="How serious it is.")
    message: str = Field(description="The text of the line.")


class LogPage(BaseModel):
    items: list[LogLine] = Field(description="The lines, oldest first.")
    next_cursor: str | None = Field(description="Pass it as `cursor` to read on. Null on the last page.")


class Slot(BaseModel):
    name: Color = Field(description="The slot's name.")
    version: str | None = Field(description="The release that runs in it. Null while it is empty.")
    live: bool = Field(description="Whether it gets the traffic.")


class Traffic(Input):
    live_slot: Color = Field(description="The slot that gets all the traffic.", examples=["green"])


class NewDeployment(Input):
    version: Version
    slot: Color | None = Field(None, description="Where to deploy. The default is the slot that is not live.")


class Deployment(BaseModel):
    id: str = Field(description="The deployment's id, such as dep-1.")
    application_id: str = Field(description="The application that it belongs to.")
    version: Version
    slot: Color = Field(description="The slot that it goes to.")
    status: Literal["in_progress", "succeeded", "failed"] = Field(description="How far it has come.")
    created_at: datetime = Field(description="When it started.")


class Database(BaseModel):
    id: str = Field(description="The database's id, such as db-1.")
    name: Name
    engine: Engine = Field(description="The database software.")
    storage_gb: int = Field(description="The size of its disk, in gigabytes.")
    status: Status = Field(description="Whether it takes connections.")


class NewDatabase(Input):
    name: Name
    engine: Engine = Field(description="The database software.")
    storage_gb: int = Field(10, ge=1, le=1000, description="The size of its disk, in gigabytes.")
    admin_password: str | None = Field(
        None,
        description="The administrator's password. It is never shown again.",
        json_schema_extra={"writeOnly": True},
    )


class Backup(BaseModel):
    id: str = Field(description="The backup's id, such as bak-1.")
    database_id: str = Field(description="The database that it is a copy of.")
    created_at: datetime = Field(description="When it was taken.")
