"""The `[llm]` table: the user's own language model, which writes phrases and queries."""

from typing import Annotated

from msgspec import Meta

from specseek.settings.auth import check_url, check_variable
from specseek.settings.section import Section


class LlmSettings(Section, frozen=True):
    base_url: str  # of an endpoint compatible with OpenAI's chat completions
    model: Annotated[str, Meta(min_length=1)]
    env: str | None = None  # the variable that holds the key
    max_parallel_requests: Annotated[int, Meta(ge=1, le=64)] = 1
    max_tokens: Annotated[int, Meta(ge=1)] | None = None  # of one answer; None leaves it to the server
    timeout_seconds: Annotated[float, Meta(gt=0, le=86_400)] = 600

    def __post_init__(self) -> None:
        check_url("base_url", self.base_url)
        check_variable(self.env or "")
