"""One call to the service: its caller, its deadline and its outcome."""

import math
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from specseek.access import Caller

OnProgress = Callable[[str], Awaitable[None]]


@dataclass(slots=True)
class ServiceCall:
    tool: str
    caller: Caller
    patience: float = 0.0  # seconds to wait for the first indexing
    on_progress: OnProgress | None = None
    deadline: float = math.inf  # on the monotonic clock; by then the caller must have an answer

    api: str = ""  # of the first hit, or of the first request
    run_id: str = ""
    confident: bool | None = None
    cached: bool = False
    error: str = ""
    size: int = 0
    seconds: float = 0.0

    @property
    def seconds_left(self) -> float:
        return max(self.deadline - time.monotonic(), 0)

    def log_fields(self) -> dict[str, object]:
        """Queries and code are not logged, since they may contain private data."""
        optional = {
            "api": self.api,
            "run_id": self.run_id,
            "cached": self.cached,
            "code": self.error,
            "bytes": self.size,
        }
        fields: dict[str, object] = {"tool": self.tool, "caller": self.caller.name}
        if self.confident is not None:
            fields["confident"] = self.confident
        return fields | {name: value for name, value in optional.items() if value}
