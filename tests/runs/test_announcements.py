import asyncio
import time
from types import SimpleNamespace

import pytest

from specseek.runs import announcements
from support.lab import AGENT, call

CHANGE = call("lab", "POST", "/notes", "{}")


@pytest.mark.anyio
@pytest.mark.parametrize("database", ["sqlite", "postgres"], indirect=True)
async def test_one_replica_gets_each_and_a_dead_ones_falls_due_again(bench, monkeypatch):
    replicas = [bench.executor() for _ in range(3)]
    asked = {(await replicas[0].execute(CHANGE, AGENT)).approval_id for _ in range(2)}

    async def taken():
        found = await asyncio.gather(*(announcements.take_next(replica.database) for replica in replicas * 2))
        return sorted(approval.approval_id for approval in found if approval)

    assert await taken() == sorted(asked)
    await replicas[0].database.write(announcements.mark_done, asked.pop())
    assert await taken() == []
    monkeypatch.setattr(announcements, "time", SimpleNamespace(time=lambda: time.time() + 3601))
    assert await taken() == list(asked)
