"""Routes for releases: an application has a blue and a green slot, and one of them gets the traffic."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Path

from specseek.cloudsim.cloud import NOT_FOUND, TheApplication, TheCloud, found
from specseek.cloudsim.models import Deployment, NewDeployment, Problem, Slot, Traffic

router = APIRouter(tags=["deployments"], responses=NOT_FOUND)


@router.get("/applications/{id}/deployments", summary="List an application's deployments")
async def list_deployments(cloud: TheCloud, hosted: TheApplication) -> list[Deployment]:
    """The release history of an application, newest first."""
    return [each for each in reversed(cloud.deployments.values()) if each.application_id == hosted.application.id]


@router.post("/applications/{id}/deployments", summary="Deploy a new version", status_code=202)
async def create_deployment(cloud: TheCloud, hosted: TheApplication, new: NewDeployment) -> Deployment:
    """Start to roll out a release to a slot. It takes time: poll the deployment until it is no longer `in_progress`,
    then switch the traffic. A version that ends in `-broken` fails; one that ends in `-flaky` has a high error rate.
    """
    return cloud.deploy(hosted, new.version, new.slot or hosted.idle)


@router.get("/deployments/{id}", summary="Get a deployment's status")
async def get_deployment(
    cloud: TheCloud, id: Annotated[str, Path(description="The deployment's id.", examples=["dep-2"])]
) -> Deployment:
    """Whether a rollout is still in progress, has succeeded or has failed."""
    return found(cloud.deployments, id, "deployment")


@router.get("/applications/{id}/slots", summary="List an application's slots")
async def list_slots(hosted: TheApplication) -> list[Slot]:
    """The blue and the green slot, each with the version that runs in it."""
    return [Slot(name=name, version=version, live=name == hosted.live) for name, version in hosted.slots.items()]


@router.get("/applications/{id}/traffic", summary="Get the live slot")
async def get_traffic(hosted: TheApplication) -> Traffic:
    """Which slot gets an application's traffic now."""
    return Traffic(live_slot=hosted.live)


@router.put(
    "/applications/{id}/traffic",
    summary="Switch traffic to a slot",
    responses={409: {"model": Problem, "description": "The slot is empty."}},
)
async def switch_traffic(hosted: TheApplication, traffic: Traffic) -> Traffic:
    """Send all requests to the blue or the green slot, to finish a blue-green deploy or to roll one back."""
    version = hosted.slots[traffic.live_slot]
    if version is None:
        raise HTTPException(409, f"The {traffic.live_slot} slot is empty. Deploy to it first.")
    hosted.live, hosted.application.version = traffic.live_slot, version
    hosted.log(f"Traffic goes to slot {hosted.live}")
    return traffic
