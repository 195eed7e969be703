"""Routes that manage and watch applications."""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Response

from specseek.cloudsim.cloud import NAME_TAKEN, NOT_FOUND, TheApplication, TheCloud, found, refuse_taken
from specseek.cloudsim.models import (
    Application,
    ApplicationChange,
    Color,
    Environment,
    Level,
    LogPage,
    Metrics,
    NewApplication,
    Scale,
    Status,
)

router = APIRouter(prefix="/applications")
_TOTAL = {"X-Total-Count": {"description": "How many there are on all pages.", "schema": {"type": "integer"}}}


@router.get("", summary="List applications", tags=["applications"], responses={200: {"headers": _TOTAL}})
async def list_applications(
    cloud: TheCloud,
    response: Response,
    status: Annotated[Status | None, Query(description="Only applications in this state.")] = None,
    page: Annotated[int, Query(ge=1, description="Which page. One past the last is empty.")] = 1,
    limit: Annotated[int, Query(ge=1, le=100, description="How many on a page.")] = 20,
) -> list[Application]:
    """All applications with their id, name, status and number of replicas. Use it to find an id from a name."""
    chosen = [each.application for each in cloud.applications.values() if status in (None, each.application.status)]
    response.headers["X-Total-Count"] = str(len(chosen))
    return chosen[(page - 1) * limit : page * limit]


@router.post("", summary="Create an application", tags=["applications"], status_code=201, responses=NAME_TAKEN)
async def create_application(cloud: TheCloud, new: NewApplication) -> Application:
    """Add a new application and start it in its blue slot."""
    return cloud.add_application(new).application


@router.get("/{id}", summary="Get an application", tags=["applications"], responses=NOT_FOUND)
async def get_application(hosted: TheApplication) -> Application:
    """The details of one application: its status, replicas and live version."""
    return hosted.application


@router.patch("/{id}", summary="Update an application", tags=["applications"], responses=NOT_FOUND | NAME_TAKEN)
async def update_application(cloud: TheCloud, hosted: TheApplication, change: ApplicationChange) -> Application:
    """Rename an application or change its description. What is left out stays as it is."""
    if change.name is not None:
        refuse_taken(change.name, (each.application for each in cloud.applications.values() if each is not hosted))
    hosted.application = hosted.application.model_copy(update=change.model_dump(exclude_none=True))
    return hosted.application


@router.delete("/{id}", summary="Delete an application", tags=["applications"], status_code=204, responses=NOT_FOUND)
async def delete_application(
    cloud: TheCloud, id: Annotated[str, Path(description="The application's id, not its name.", examples=["app-3"])]
) -> None:
    """Remove an application for good, with its deployments and logs. This cannot be undone."""
    found(cloud.applications, id, "application")
    del cloud.applications[id]
    cloud.deployments = {key: each for key, each in cloud.deployments.items() if each.application_id != id}


@router.post("/{id}/scale", summary="Scale an application", tags=["applications"], responses=NOT_FOUND)
async def scale_application(hosted: TheApplication, scale: Scale) -> Application:
    """Set how many replicas (instances) of an application run, to scale it up or down. Zero stops it."""
    hosted.application.replicas = scale.replicas
    hosted.application.status = "running" if scale.replicas else "stopped"
    hosted.log(f"Scaled to {scale.replicas} replicas")
    return hosted.application


@router.post("/{id}/restart", summary="Restart an application", tags=["applications"], responses=NOT_FOUND)
async def restart_application(hosted: TheApplication) -> Application:
    """Restart its instances one after another, without downtime."""
    hosted.application.restarts += 1
    hosted.log("Restarted", "warning")
    return hosted.application


@router.get("/{id}/env", summary="Get environment variables", tags=["applications"], responses=NOT_FOUND)
async def get_environment(hosted: TheApplication) -> Environment:
    """The settings that an application's instances get as environment variables."""
    return Environment(variables=hosted.variables)


@router.put("/{id}/env", summary="Set environment variables", tags=["applications"], responses=NOT_FOUND)
async def set_environment(hosted: TheApplication, environment: Environment) -> Environment:
    """Replace all of an application's environment variables with these."""
    hosted.variables = environment.variables
    return environment


@router.get("/{id}/metrics", summary="Get an application's metrics", tags=["monitoring"], responses=NOT_FOUND)
async def get_metrics(
    hosted: TheApplication,
    slot: Annotated[Color | None, Query(description="The slot to measure. The default is the live one.")] = None,
) -> Metrics:
    """CPU and memory use, load, latency and error rate over the last minute, to tell whether it is healthy."""
    slot = slot or hosted.live
    version, replicas = hosted.slots[slot], hosted.application.replicas
    if version is None or not replicas:
        return Metrics(slot=slot, cpu_percent=0, memory_mb=0, requests_per_second=0, latency_p95_ms=0, error_rate=0)
    load = 240.0 if slot == hosted.live else 4.0  # the idle slot gets health checks alone
    return Metrics(
        slot=slot,
        cpu_percent=round(min(100, 0.7 * load / replicas), 1),
        memory_mb=310,
        requests_per_second=load,
        latency_p95_ms=round(40 + load / replicas, 1),
        error_rate=0.31 if version.endswith("-flaky") else 0.002,
    )


@router.get("/{id}/logs", summary="Read an application's logs", tags=["monitoring"], responses=NOT_FOUND)
async def list_logs(
    hosted: TheApplication,
    level: Annotated[Level | None, Query(description="Only lines of this level.")] = None,
    cursor: Annotated[str, Query(pattern=r"^[0-9]{1,9}$", description="The last page's `next_cursor`.")] = "0",
    limit: Annotated[int, Query(ge=1, le=100, description="How many lines on a page.")] = 20,
) -> LogPage:
    """The lines that an application has logged, a page at a time, to look into errors."""
    lines = [line for line in hosted.logs if level in (None, line.level)]
    end = int(cursor) + limit
    return LogPage(items=lines[int(cursor) : end], next_cursor=str(end) if end < len(lines) else None)
