"""Crashes, outages, long runs, idempotency keys, saved state and recipes."""

import asyncio
import subprocess
import sys

import pytest

from specseek.cloudsim import SPEC_PATH
from specseek.errors import ConflictError, InputError, NotFoundError, UnavailableError
from specseek.store import Tokens, tables
from specseek.store.rates import RateLimiter
from support.lab import AGENT, APPROVER, OPERATOR, OTHER_AGENT, call, until

pytestmark = pytest.mark.anyio
on_both = pytest.mark.parametrize("database", ["sqlite", "postgres"], indirect=True)

NOTE = call("lab", "POST", "/notes", "{}")
LOOK, PUSH = call("lab", "GET", "/gate"), call("lab", "POST", "/gate")


def lapse_claims(executor):
    with executor.database.transaction() as connection:
        connection.execute(tables.runs.update().values(due_at=tables.runs.c.started_at))


@on_both
async def test_a_kill_in_the_middle_of_a_write_leaves_its_outcome_unknown(bench):
    executor = bench.executor()
    run = await executor.execute(f"await {PUSH}", AGENT)
    command = [sys.executable, "-m", "specseek.cli", "approve", run.approval_id, "--yes"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as approving:
        await until(bench.writes)
        approving.kill()
    bench.lab.gate.set()
    assert [
        request.outcome for request in (await executor.history.show(run.run_id, APPROVER)).requests if request.write
    ] == ["unknown"]
    lapse_claims(executor)
    executor.runner.serve()
    ended = await executor.poll(run.run_id, AGENT, wait=60)
    assert (ended.error.code, ended.writes[0].outcome) == ("outcome_unknown", "unknown")
    with pytest.raises(ConflictError):
        await executor.approve(run.approval_id, APPROVER)
    assert bench.writes() == ["POST /gate"]


async def test_a_script_cannot_retry_a_write_that_timed_out(bench):
    executor = bench.executor("allow", api="timeout_seconds = 0.2")
    run = await executor.execute(f"for (let n = 0; n < 3; n++) try {{ return await {PUSH} }} catch {{}}", AGENT)
    assert (run.error.code, bench.writes()) == ("outcome_unknown", ["POST /gate"])


@on_both
async def test_a_long_run_survives_a_restart_without_repeating_itself(bench):
    first = bench.executor("allow")
    first.runner.serve()
    run = await first.execute(f"const {{id}} = await {NOTE}; await {LOOK}; await {NOTE}; id", AGENT, background=True)
    await until(lambda: "GET /gate" in bench.received())
    await first.aclose()
    bench.lab.gate.set()
    second = bench.executor("allow")
    second.runner.serve()
    await until(lambda: len(bench.writes()) == 2)
    done = await second.poll(run.run_id, AGENT, wait=60)
    assert (done.status, len(done.writes), len(bench.writes())) == ("ok", 2, 2) and done.result >= 1000


@on_both
async def test_a_process_that_has_lost_its_claim_cannot_write(bench):
    frozen, heir = bench.executor("allow"), bench.executor("allow")
    run = await frozen.execute(f"await {LOOK}; await {NOTE}", AGENT, background=True)
    await until(bench.received)
    while len(bench.received()) < 2:
        lapse_claims(heir)
        await heir.poll(run.run_id, AGENT, wait=0.1)
    bench.lab.gate.set()
    results = [await executor.poll(run.run_id, AGENT, wait=60) for executor in (frozen, heir)]
    assert [result.status for result in results] == ["ok", "ok"] and bench.writes() == ["POST /notes"]
    assert [request.outcome for request in (await heir.history.show(run.run_id, AGENT)).requests if request.write] == [
        "answered"
    ]


@on_both
async def test_a_run_is_cancelled_from_another_process_and_its_write_under_way_is_recorded(bench):
    owner, other = bench.executor("allow", lease_seconds=5), bench.executor("allow")
    run = await owner.execute(f"console.log('going'); await {PUSH}; await {NOTE}", AGENT, background=True)
    await until(bench.writes)
    assert (await other.poll(run.run_id, AGENT)).logs == ["going"]
    cancelling = asyncio.create_task(other.cancel(run.run_id, AGENT))
    await until(lambda: _is_cancelled(other))
    bench.lab.gate.set()
    await cancelling
    ended = await other.poll(run.run_id, AGENT, wait=60)
    assert (ended.error.code, [write.status for write in ended.writes], len(bench.writes())) == ("cancelled", [200], 1)


def _is_cancelled(executor):
    with executor.database.transaction(write=False) as connection:
        return connection.execute(tables.runs.select()).one().cancelled


async def test_a_run_whose_caller_has_left_is_stopped(bench):
    executor = bench.executor("allow")
    waiting = asyncio.create_task(executor.execute(f"await {LOOK}; await {NOTE}", AGENT))
    await until(bench.received)
    waiting.cancel()
    [run] = await executor.history.runs(AGENT)
    assert (await executor.poll(run.run_id, AGENT, wait=60)).error.code == "cancelled"


async def test_a_run_that_fails_midway_lists_the_writes_that_happened(bench):
    run = await bench.executor("allow").execute(f"await {NOTE}; await {NOTE}; throw new Error('late')", AGENT)
    assert (run.status, [write.status for write in run.writes]) == ("error", [201, 201])
    assert run.text().count("/notes: 201") == 2


@on_both
async def test_an_idempotency_key_gives_the_first_run(bench):
    executors = [bench.executor("allow"), bench.executor("allow")]
    runs = await asyncio.gather(*(executor.execute(NOTE, AGENT, idempotency_key="k") for executor in executors * 2))
    assert runs[0].status == "ok" and runs[1:] == runs[:-1] and len(bench.writes()) == 1
    with pytest.raises(ConflictError):
        await executors[0].execute(NOTE, AGENT, idempotency_key="k", dry_run=True)
    assert (await executors[0].execute(NOTE, OTHER_AGENT, idempotency_key="k")).run_id != runs[0].run_id


@pytest.mark.parametrize("database", ["postgres"], indirect=True)
async def test_with_the_database_down_no_write_is_sent_and_the_record_is_completed_later(bench, cluster):
    executor = bench.executor("allow")
    under_way = asyncio.create_task(executor.execute(f"await {PUSH}; await {NOTE}", AGENT))
    await until(bench.writes)
    cluster.stop()
    try:
        bench.lab.gate.set()
        run = await under_way
        with pytest.raises(UnavailableError, match="database"):
            await executor.execute(NOTE, AGENT)
    finally:
        cluster.start()
    assert (run.error.code, [write.status for write in run.writes]) == ("database_unavailable", [200])
    assert (await executor.poll(run.run_id, AGENT, wait=60)).error.code == "database_unavailable"
    assert [request.outcome for request in (await executor.history.show(run.run_id, AGENT)).requests] == [
        "answered",
        "refused",
    ]
    assert bench.writes() == ["POST /gate"]


@on_both
async def test_state_is_private_bounded_and_exact(bench):
    executor = bench.executor(max_state_kb=1, max_state_values=2)

    async def outcome(code, caller=AGENT):
        run = await executor.execute(code, caller)
        return run.error.code if run.error else run.result

    await outcome("await state.set('页', 1); await state.set('页', {id: 2n ** 64n}); await state.set('b', 0)")
    assert await outcome("state.get('页')") == {"id": 2**64}
    assert await outcome("state.get('页')", OTHER_AGENT) is None
    assert await outcome("state.set('c', 1)") == await outcome("state.set('b', 'x'.repeat(2000))") == "state_limit"
    assert await outcome(
        "await state.delete('b'); await state.set('c', 3); [await state.get('b'), await state.get('c')]"
    ) == [None, 3]


@on_both
async def test_rate_limits_are_shared_between_processes(bench):
    executors = [bench.executor(api="requests_per_minute = 1") for _ in range(3)]
    # Three, since the minute may turn once in between.
    runs = [await executor.execute(call("lab", "GET", "/slow/0"), AGENT) for executor in executors]
    assert runs[0].status == "ok" and "rate_limited" in [run.error.code for run in runs if run.error]


async def test_a_busy_process_never_gives_two_requests_one_number(bench):
    counters = [RateLimiter(bench.executor().database) for _ in range(2)]
    numbers = await asyncio.gather(*(counter.add("a", 1, 1000) for counter in counters * 200))
    assert len(set(numbers)) == 400 and min(numbers) == 1 and max(numbers) <= 440
    assert await counters[0].add("a", 2, 1000) == 1


@on_both
async def test_a_revoked_token_leaves_nothing_to_the_next_of_its_name(bench):
    executor = bench.executor()
    secret = Tokens(executor.database).create("bot", "agent")
    with pytest.raises(ConflictError):
        Tokens(executor.database).create("bot", "agent")
    run = await executor.execute(f"await state.set('a', 1); await {NOTE}", AGENT)
    Tokens(executor.database).revoke("bot")
    assert Tokens(executor.database).create("bot", "agent") != secret and len(Tokens(executor.database).active()) == 1
    assert [token.revoked_at is None for token in Tokens(executor.database).list()] == [False, True]
    with pytest.raises(ConflictError):
        await executor.approve(run.approval_id, APPROVER)
    with pytest.raises(NotFoundError):
        await executor.poll(run.run_id, AGENT)
    assert (await executor.execute("state.get('a')", AGENT)).result is None


@pytest.fixture
def blue_green(home):
    (home / "recipes").mkdir()
    (home / "recipes" / "blue_green.js").write_bytes(SPEC_PATH.with_name("blue_green.js").read_bytes())
    return lambda version: f"await recipes.blue_green({{application: 'backend-api', version: '{version}'}})"


async def test_the_blue_green_recipe_switches_only_to_a_healthy_version(bench, blue_green):
    executor = bench.executor("allow")
    for version, deployed in (("9.0.0-broken", False), ("9.0.0-flaky", False), ("9.0.0", True)):
        assert (await executor.execute(blue_green(version), AGENT)).result["deployed"] is deployed
        assert (bench.cloud.cloud.applications["app-2"].application.version == version) is deployed


async def test_a_recipe_passes_the_same_policy_and_replays_as_it_began(bench, blue_green, home):
    denied = await bench.executor("deny").execute("\n" + blue_green("9.0.0"), AGENT)
    assert (denied.error.code, denied.error.line) == ("write_denied", 2)
    run = await bench.executor().execute(blue_green("9.0.0"), AGENT)
    (home / "recipes" / "blue_green.js").unlink()
    executor = bench.executor()
    for _ in range(2):
        run = await executor.approve(run.approval_id, APPROVER)
    assert run.result["deployed"] and len(bench.writes()) == 2


async def test_recipes_are_listed_by_role_and_check_their_arguments(bench, blue_green, home):
    executor = bench.executor(extra="[roles.agent]\napis = ['lab']")
    assert executor.recipes(AGENT) == [] and "blue_green({application, version, " in executor.recipes(OPERATOR)[0].usage
    assert (await executor.execute(blue_green("1"), AGENT)).error.code == "unknown_recipe"
    assert "version" in (await executor.execute("recipes.blue_green({application: 'a'})", OPERATOR)).error.reason
    for header in ("", "/*---\ndescription =\n---*/", "/*---\ndescription = 'a'\nparameters.type = 1\n---*/"):
        (home / "recipes" / "bad.js").write_text(f"{header}\nreturn 1")
        with pytest.raises(InputError, match=r"bad\.js"):
            bench.executor()
