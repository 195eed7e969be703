"""The `[execute]` table: the limits of a run, and how long its records are kept."""

from typing import Annotated

import msgspec

from specseek.settings.section import Section

Count = Annotated[int, msgspec.Meta(ge=1)]
Duration = Annotated[float, msgspec.Meta(gt=0, le=1e8)]

MIN_RESULT_TOKENS = 200


class ExecuteSettings(Section, frozen=True):
    memory_mb: Annotated[int, msgspec.Meta(ge=8, le=2047)] = 128
    cpu_seconds: Duration = 10
    wall_seconds: Duration = 120
    background_seconds: Duration = 1800
    max_code_bytes: Count = 200_000
    max_requests: Count = 500
    max_parallel_requests: Count = 16
    max_runs: Count = 64  # at once, in one process
    max_response_mb: Count = 10
    max_journal_mb: Count = 100  # all the responses of one run, together
    max_result_mb: Count = 16
    max_log_chars: Count = 10_000
    result_tokens: Annotated[int, msgspec.Meta(ge=MIN_RESULT_TOKENS)] = 6000
    max_state_kb: Count = 256  # of one value
    max_state_values: Count = 100  # of one caller
    approval_seconds: Duration = 86_400
    result_hours: Duration = 24
    state_days: Duration = 7
    audit_days: Duration = 90
    lease_seconds: Duration = 15  # another process takes over a run whose lease was not renewed for this long
    recipes: str = "recipes"  # a folder, relative to the config
