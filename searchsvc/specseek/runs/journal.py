"""What a run needs to resume in another process. It is private, and is deleted when the run ends."""

from typing import Any

import msgspec

from specseek.runs.records import Proposal
from specseek.store import RequestRecord


class Step(msgspec.Struct, frozen=True, array_like=True):
    """One entry of the journal: an event as the script got it, and the call that it answers, if any.

    A step without an event marks the call at which the run paused for approval.
    """

    event: msgspec.Raw
    elapsed: float
    call: int = 0
    digest: str = ""  # of that call, which a replay must repeat exactly


class Grant(msgspec.Struct, frozen=True):
    """Permission to send one request, once."""

    fingerprint: str
    api: str
    options: Any = msgspec.field(name="call")
    proposal: Proposal
    seen: dict[str, str] | None  # digests of the resource's fields, as the diff showed it
    approval_id: str = ""
    approver: str = ""
    expires_at: float = 0


class RunState(msgspec.Struct, frozen=True):
    code: str
    seed: str
    dry_run: bool
    background: bool
    durable: bool  # the run must be able to resume, so its journal is saved continuously
    version: int = 2  # of the journal, and so of the sandbox's behaviour, which a replay must repeat
    read_only: bool = False
    requests: int = 0  # how many request numbers have been used
    unsent_writes: int = 0
    refused: list[str] = []  # the codes of the errors that kept requests from being sent
    scrubbed: list[str] = []  # the operations whose responses contained the credential
    secrets: list[str] = []  # the secret values that the run has seen
    issued: list[str] = []  # the secret values that came from an API
    plan: list[RequestRecord] = []
    staged: list[tuple[int, Grant]] = []  # a dry run's future grants, with their request numbers
    proposed: list[Grant] = []  # waiting for a person
    grants: list[Grant] = []  # approved, and not yet used
