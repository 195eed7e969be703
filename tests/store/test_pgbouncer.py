"""Nothing may rest on a database session, since a pooler gives each transaction another."""

import asyncio

import pytest

from specseek.store import Tokens, audit
from support.lab import AGENT, APPROVER, call

pytestmark = [pytest.mark.anyio, pytest.mark.parametrize("database", ["pgbouncer"], indirect=True)]


async def test_replicas_migrate_run_approve_and_audit_behind_transaction_pooling(bench):
    one, other = bench.executor(), bench.executor()
    code = f"for (let i = 0; i < 6; i++) await {call('lab', 'POST', '/notes', '{text: `第${i}`}')}; return 'done'"

    async def carry_out(starter, approver):
        run = await starter.execute(code, AGENT)
        while run.approval_id:
            run = await approver.approve(run.approval_id, APPROVER)
        return run.result

    assert await asyncio.gather(carry_out(one, other), carry_out(other, one)) == ["done", "done"]
    assert len(bench.writes()) == 12
    with one.database.transaction(write=False) as connection:
        requests = [entry["request"] for entry in audit.export(connection, audit.AuditFilter()) if "request" in entry]
    assert {request["body"]["text"] for request in requests} == {f"第{number}" for number in range(6)}
    Tokens(one.database).create("bot", "agent")
    assert [token.name for token in Tokens(other.database).list()] == ["bot"]
