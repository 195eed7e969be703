"""Runs an agent's JavaScript against real APIs. `Executor` is the facade that every interface calls."""

from typing import TYPE_CHECKING, Any

from specseek.execute.records import (
    Approval,
    Cut,
    Failure,
    Proposal,
    Recipe,
    Request,
    RequestEvent,
    RunDetail,
    RunResult,
    RunSummary,
    Token,
)

if TYPE_CHECKING:
    from specseek.execute.executor import Executor

__all__ = [
    "Approval",
    "Cut",
    "Executor",
    "Failure",
    "Proposal",
    "Recipe",
    "Request",
    "RequestEvent",
    "RunDetail",
    "RunResult",
    "RunSummary",
    "Token",
]


def __getattr__(name: str) -> Any:
    # The executor brings SQLAlchemy with it, which a user of the gateway alone should not wait for.
    if name == "Executor":
        from specseek.execute.executor import Executor

        return Executor
    raise AttributeError(name)
