"""Compares a write with the current resource for its approver, and detects whether the resource changes later."""

import asyncio
from typing import NamedTuple

from msgspec.structs import replace

from specseek.errors import SpecseekError
from specseek.gateway import ApiResponse, Gateway, PreparedRequest, read_back
from specseek.runs.diffs import diff, differing, field_digests, touched_by
from specseek.runs.journal import Grant
from specseek.runs.records import FOR_A_DIFF, Proposal
from specseek.runs.run import Run

_REREAD_SECONDS = 1.1  # long enough for a timestamp in seconds to change
_CHANGED = "The resource changed after it was last shown, so it needs a new approval."


class Resource(NamedTuple):
    request: PreparedRequest  # the GET that read it
    response: ApiResponse


class Unreadable(NamedTuple):
    cause: str


class Reviewer:
    def __init__(self, run: Run, gateway: Gateway, turns: asyncio.Semaphore) -> None:
        self._run, self._gateway, self._turns = run, gateway, turns

    async def look(self, write: PreparedRequest) -> Resource | Unreadable | None:
        """Reads the resource that a write changes. None if there is no matching GET that the requester may send."""
        run = self._run
        try:
            options = write.is_write and read_back(write)
            read = options and self._gateway.prepare(run.caller, write.api, options, was_checked=bool(write.waived))
        except SpecseekError:
            return None
        if not read or read.decision.policy != "allow" or read.is_write:
            return None
        record = replace(run.describe(read), reason=FOR_A_DIFF)
        try:
            async with self._turns:
                response = await self._gateway.send(read, run, record, max_mb=run.limits.max_response_mb)
        except SpecseekError as error:
            return Unreadable(f"the request failed with {error.code}")
        if (response.ok and not response.malformed) or response.status in (404, 410):
            return Resource(read, response)
        return Unreadable("the answer is not valid JSON" if response.ok else f"the API answered {response.status}")

    async def propose(self, write: PreparedRequest, current: Resource | Unreadable | None) -> Grant:
        """A grant that is not approved yet, with the request as the approver will see it."""
        redactor, decision = self._run.redactor, write.decision
        redactor.request(write)  # registers its secrets, so that they are redacted from the code
        shown = redactor.proposal(write)

        def compare(read: PreparedRequest, response: ApiResponse) -> tuple[dict[str, str], str]:
            if not (response.ok or write.method == "PUT"):
                return field_digests(response), ""
            url = redactor.proposal(read)["url"]
            return field_digests(response), diff(write.method, url, *redactor.compared(write, read, response))

        seen, changes = await asyncio.to_thread(compare, *current) if isinstance(current, Resource) else (None, "")
        note = f"There is no diff: {_not_read(current)}." if isinstance(current, Unreadable) else ""
        request = write.api, write.method, write.operation.path, shown["url"], shown
        proposal = Proposal(*request, decision.reason, write.destructive, changes, decision.policy, note)
        return Grant(write.fingerprint, write.api, write.options, proposal, seen)

    async def why_stale(self, grant: Grant) -> str:
        """Why the request needs a new approval. Empty if the grant is still valid."""
        if grant.seen is None:
            return ""
        write = self._gateway.prepare(self._run.caller, grant.api, grant.options, was_checked=True)
        if not isinstance(current := await self.look(write), Resource):
            return _not_compared(current)
        now = field_digests(current.response)
        changed = differing(grant.seen, now)
        if not changed or touched_by(write.body, changed):
            return _CHANGED if changed else ""
        # Read again to find fields that always change, such as a clock. Otherwise no approval would ever stay valid.
        await asyncio.sleep(_REREAD_SECONDS)
        if not isinstance(again := await self.look(write), Resource):
            return _not_compared(again)
        return "" if again.response.ok and changed <= differing(now, field_digests(again.response)) else _CHANGED


def _not_read(failed: Unreadable | None) -> str:
    return f"the resource could not be read ({failed.cause if failed else 'the read is no longer allowed'})"


def _not_compared(failed: Unreadable | None) -> str:
    return f"After the approval, {_not_read(failed)} to check that it is still the same. So it needs a new approval."
