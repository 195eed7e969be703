"""Records requests in the audit log. The gateway sends nothing without an audit trail."""

from typing import Any

from specseek.access import Caller
from specseek.errors import SpecseekError
from specseek.gateway.messages import PreparedRequest
from specseek.gateway.redactor import Redactor, bounded
from specseek.store import AuditEntry, Database, Outcome, RequestRecord, audit


class AuditTrail:
    """The audit entries for one series of requests: those of a run, or of a command such as `check --live`."""

    def __init__(self, database: Database, id: str, caller: Caller, redactor: Redactor, numbered: int = 0) -> None:
        self.database, self.id, self.caller, self.redactor = database, id, caller, redactor
        self.numbered = numbered
        self.unsaved: list[AuditEntry] = []

    def next_number(self) -> int:
        self.numbered += 1
        return self.numbered

    def describe(self, prepared: PreparedRequest, outcome: Outcome = "unknown") -> RequestRecord:
        shown, decision = self.redactor.request(prepared), prepared.decision
        basics = self.next_number(), prepared.api, prepared.method, prepared.operation.path, outcome, shown["url"]
        return RequestRecord(
            *basics,
            write=prepared.is_write,
            destructive=prepared.destructive,
            decision=decision.policy,
            reason=decision.reason,
            request=content_of(shown),
        )

    def add(self, record: RequestRecord, event: audit.Event = "request", *, sent: bool = False) -> None:
        # A request that matched no operation has no decision, and no filter by operation should find it.
        operation = (record.api, record.method, record.path) if record.decision else ("", "", "")
        self.unsaved.append(AuditEntry(event, self.id, self.caller.name, record, *operation, sent))

    async def before_sending(self, record: RequestRecord) -> None:
        """Raises if the audit log cannot be written. A write's entry is on disk before the write is sent."""
        if record.write:
            self.add(record, "sending")
        await self.save(durable=record.write)

    async def save(self, *, durable: bool = False) -> None:
        entries, self.unsaved = self.unsaved, []
        try:
            await self.database.transact(lambda connection: audit.append(connection, entries), durable=durable)
        except SpecseekError:
            self.unsaved[:0] = entries
            raise


def content_of(shown: dict[str, Any]) -> Any:
    return bounded({name: shown[name] for name in ("headers", "body") if shown.get(name) not in (None, {})})
