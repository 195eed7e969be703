"""No write is sent twice, or without its approval."""

import asyncio
import json

import pytest
from msgspec.structs import replace

from specseek.access import Caller, local_operator, token_holder
from specseek.errors import ConflictError, DeniedError, NotFoundError, SpecseekError
from specseek.gateway.redactor import ISSUED
from specseek.runs.journal import RunState
from specseek.store import tables
from support.lab import AGENT, APPROVER, OPERATOR, OTHER_AGENT, call

pytestmark = pytest.mark.anyio
on_both = pytest.mark.parametrize("database", ["sqlite", "postgres"], indirect=True)

NOTE = call("lab", "POST", "/notes", "{text: 'hi'}")
RETITLE = call("lab", "PATCH", "/documents/plain", "{title: 'b'}")


@on_both
async def test_a_run_stops_at_each_write_and_carries_on_elsewhere_exactly_as_it_was(bench):
    code = f"""const mark = [Math.random(), crypto.randomUUID(), Date.now()];
        const order = [];
        await Promise.all([40, 1].map(async (ms) => order.push(await {call("lab", "GET", "/slow/${ms}")})));
        await sleep(5);
        console.log(mark, order);
        const first = await {call("lab", "POST", "/notes", "{mark, order}")};
        await Promise.race([{call("lab", "POST", "/notes", "{after: first.id}")}, sleep(60000)]);
        return first.id"""
    first = await bench.executor().execute(code, AGENT)
    assert (first.status, bench.writes()) == ("pending_approval", [])
    shown = await bench.executor().history.approval(first.approval_id, APPROVER)
    assert (shown.caller, shown.role, shown.code, shown.requests[0].diff) == ("bot", "agent", code, "")
    second = await bench.executor().approve(first.approval_id, APPROVER)
    assert second.status == "pending_approval" and second.approval_id != first.approval_id
    assert json.loads(bench.lab.requests[-1].body) == shown.requests[0].request["body"]
    executor = bench.executor()
    await executor.approve(second.approval_id, APPROVER)
    done = await executor.poll(first.run_id, AGENT)
    assert (done.status, done.logs[:1]) == ("ok", first.logs)
    assert json.loads(bench.lab.requests[-1].body) == {"after": done.result}
    assert sorted(bench.received()) == ["GET /slow/1", "GET /slow/40", "POST /notes", "POST /notes"]
    assert [(write.status, write.approver) for write in done.writes] == [(201, "ann")] * 2
    with executor.database.transaction() as connection:
        assert connection.execute(tables.journal.select()).all() == []
        assert connection.execute(tables.runs.select()).one().progress is None


@on_both
async def test_approvers_at_once_send_one_write(bench):
    executors = [bench.executor(), bench.executor()]
    run = await executors[0].execute(NOTE, AGENT)
    attempts = [executor.approve(run.approval_id, APPROVER) for executor in executors * 3]
    outcomes = await asyncio.gather(*attempts, return_exceptions=True)
    assert sorted(type(outcome).__name__ for outcome in outcomes) == ["ConflictError"] * 5 + ["RunResult"]
    assert bench.writes() == ["POST /notes"]


async def test_one_approval_covers_one_of_two_identical_writes(bench):
    executor = bench.executor()
    run = await executor.execute(f"await Promise.all([{NOTE}, {NOTE}])", AGENT)
    run = await executor.approve(run.approval_id, APPROVER)
    assert (run.status, len(bench.writes())) == ("pending_approval", 1)
    run = await executor.approve(run.approval_id, APPROVER)
    assert (run.status, len(bench.writes())) == ("ok", 2)


async def test_the_approver_sees_a_diff_and_what_is_destructive(bench):
    executor = bench.executor()
    scripts = [
        RETITLE,
        call("cloudsim", "DELETE", "/applications/app-3"),
        call("lab", "PUT", "/documents/new", "{a: 1}"),
    ]
    for code in scripts:
        await executor.execute(code, AGENT)
    patch, delete, put = await executor.history.approvals(APPROVER)
    changes = [line for line in patch.requests[0].diff.splitlines()[2:] if line[0] in "+-"]
    assert changes == ['-  "title": "a"', '+  "title": "b"']
    assert "DESTRUCTIVE" in delete.text() and "DESTRUCTIVE" not in patch.text()
    assert '-  "name": "batch-processor",' in delete.text() and '+  "a": 1' in put.text()


async def test_the_approver_sees_values_that_an_answer_or_the_script_has_called_secret(bench):
    executor = bench.executor(extra="[[rules]]\neffect = 'allow'\npath = '/texts/*'")
    bench.lab.documents["charge"] = {"authorization": {"amount": 5000, "merchant": "acct_beta"}, "token": "tk-91b7c3"}
    code = f"""const {{authorization, token}} = await {call("lab", "GET", "/documents/charge")};
        const password = "acct_evil", echoed = ["acct", "x9"].join("_");
        await {call("lab", "PUT", "/texts/echo", "{password: echoed}")};
        await {call("lab", "POST", "/notes", "{...authorization, to: [password, echoed], memo: token}")}"""
    seen = {"amount": 5000, "merchant": "acct_beta", "to": ["acct_evil", "acct_x9"], "memo": ISSUED}
    run = await executor.execute(code, AGENT)
    assert (await executor.history.approval(run.approval_id, APPROVER)).requests[0].request["body"] == seen
    assert (await executor.execute(code, AGENT, dry_run=True)).plan[-1].request["body"] == seen


async def test_a_diff_says_which_secrets_change(bench):
    executor = bench.executor()
    bench.lab.documents["user"] = {"password": "old-pw-1", "api_key": "same-key-1", "dsn": "db://a:old-pw-2@h"}
    change = "{password: 'new-pw-1', api_key: 'same-key-1', dsn: 'db://a:new-pw-2@h'}"
    for method in ("PUT", "PATCH"):
        run = await executor.execute(call("lab", method, "/documents/user", change), AGENT)
        [asked] = (await executor.history.approval(run.approval_id, APPROVER)).requests
        added = [line for line in asked.diff.splitlines()[2:] if line[0] == "+"]
        assert added == ['+  "dsn": "db://a:[redacted]@h (changed)",', '+  "password": "[redacted] (changed)"']
        assert "-pw-" not in str(asked) and "same-key" not in str(asked)


async def test_a_terminal_is_shown_the_characters_that_reorder_text(bench):
    executor = bench.executor()
    run = await executor.execute(call("lab", "POST", "/notes", "{text: '\u202e005'}"), AGENT)
    assert '"\\u{202e}005"' in (await executor.history.approval(run.approval_id, APPROVER)).text()


async def test_a_terminal_is_shown_the_characters_that_hide_text(bench):
    hidden = "\U000e0041\U000e0100\ufe01\u3164\u206a\xad\u034f\x0b\x85\u2028"
    executor = bench.executor()
    run = await executor.execute(call("lab", "POST", "/notes", f"{{text: `你好{hidden}`}}"), AGENT)
    text = (await executor.history.approval(run.approval_id, APPROVER)).text()
    assert not set(text) & set(hidden)
    assert r'"你好\u{e0041}\u{e0100}\u{fe01}\u{3164}\u{206a}\u{ad}\u{34f}\u000b\u{85}\u{2028}"' in text


async def test_a_plan_shows_every_write_that_approving_it_sends(bench):
    executor = bench.executor(extra="[[rules]]\neffect = 'allow'\npath = '/notes'")
    run = await executor.execute(f"await {NOTE}; await {RETITLE}; await {NOTE}", AGENT, dry_run=True)
    plan = await executor.history.approval(run.approval_id, APPROVER)
    assert [each.decision for each in plan.requests] == ["allow", "ask", "allow"] and "plan of 3" in plan.text()
    done = await executor.approve(run.approval_id, APPROVER)
    assert [(write.url, write.approver) for write in done.writes] == [
        (each.url, "ann" if each.decision == "ask" else None) for each in plan.requests
    ]
    assert (await executor.execute(NOTE, AGENT, dry_run=True)).approval_id is None


async def test_the_history_tells_of_writes_that_failed_though_the_script_went_on(bench):
    executor = bench.executor("allow", api="check = false", extra="[[rules]]\neffect = 'deny'\nmethod = 'PATCH'")
    refused = call("lab", "POST", "/sessions", "{}")
    warnings = {
        f"[{refused}, {refused}]": "writes_failed",
        f"[{RETITLE}]": "writes_failed",
        f"[{call('lab', 'POST', '/nowhere')}]": "writes_failed",
        f"[{refused}, {NOTE}]": "some_writes_failed",
        f"[{call('lab', 'GET', '/documents/none')}, {NOTE}]": None,
    }
    for requests, warning in warnings.items():
        await executor.execute(f"await Promise.allSettled({requests}); 1", AGENT)
        [listed] = await executor.history.runs(APPROVER, limit=1)
        assert (listed.status, listed.error_code, listed.warning) == ("ok", None, warning), requests


@on_both
async def test_the_history_is_filtered_and_paged(bench):
    executor = bench.executor()
    failed = await executor.execute("null.x", OTHER_AGENT)
    plan = await executor.execute(RETITLE, AGENT, dry_run=True)
    done = await executor.execute("1", AGENT)
    cases = [
        ({"outcome": "failed"}, [failed]),
        ({"outcome": "waiting"}, [plan]),
        ({"outcome": "ok"}, [done]),
        ({"before": done.run_id}, [plan, failed]),
        ({"by": "OTHER"}, [failed]),
        ({"by": "%"}, []),
        ({"with_id": plan.approval_id}, [plan]),
        ({"with_id": failed.run_id[6:]}, [failed]),
    ]
    for filters, wanted in cases:
        found = await executor.history.runs(APPROVER, **filters)
        assert [run.run_id for run in found] == [run.run_id for run in wanted], filters


async def test_it_asks_again_when_the_resource_has_changed(bench):
    executor = bench.executor()
    run = await executor.execute(RETITLE, AGENT)
    bench.lab.documents["plain"]["size"] = 2
    run = await executor.approve(run.approval_id, APPROVER)
    again = await executor.history.approval(run.approval_id, APPROVER)
    assert bench.writes() == [] and "changed" in again.note and '"size": 2' in again.requests[0].diff
    assert (await executor.approve(run.approval_id, APPROVER)).status == "ok" and len(bench.writes()) == 1


async def test_a_field_that_never_rests_does_not_ask_for_ever_unless_the_write_sets_it(bench):
    executor, waits = bench.executor(), "pending_approval"
    for body, status in (("{title: 'b'}", "ok"), ("{load: 0}", waits), ("JSON.stringify({load: 0})", waits)):
        run = await executor.execute(call("lab", "PATCH", "/documents/restless", body), AGENT)
        assert (await executor.approve(run.approval_id, APPROVER)).status == status


@on_both
async def test_denial_cancellation_and_expiry_end_the_run_and_list_what_was_written(bench):
    rule = "[[rules]]\neffect = 'allow'\npath = '/notes'"
    code = f"await {NOTE}; try {{ await {RETITLE} }} catch {{ await {NOTE} }}"
    executor, hasty = bench.executor(extra=rule), bench.executor(extra=rule, approval_seconds=0.001)
    denied, cancelled, expired = [await each.execute(code, AGENT) for each in (executor, executor, hasty)]
    await executor.deny(denied.approval_id, APPROVER, reason="not today")
    await executor.cancel(cancelled.run_id, AGENT)
    for run, error in ((denied, "approval_denied"), (cancelled, "cancelled"), (expired, "approval_expired")):
        with pytest.raises(ConflictError):
            await executor.approve(run.approval_id, APPROVER)
        ended = await executor.poll(run.run_id, AGENT)
        assert (ended.error.code, [write.path for write in ended.writes]) == (error, ["/notes"])
    assert "not today" in (await executor.poll(denied.run_id, AGENT)).error.reason
    assert bench.writes() == ["POST /notes"] * 3 and await executor.history.approvals(APPROVER) == []


async def test_who_may_decide_and_see(bench):
    executor = bench.executor(extra="[roles.cloud]\napprove = true\napis = ['cloudsim']")
    run, own = await executor.execute(NOTE, AGENT), await executor.execute(NOTE, APPROVER)
    stranger = token_holder("cleo", "cloud")
    for approval_id, caller in ((run.approval_id, AGENT), (run.approval_id, OTHER_AGENT), (own.approval_id, APPROVER)):
        for decide in (executor.approve, executor.deny):
            with pytest.raises(DeniedError):
                await decide(approval_id, caller)
    for refused in (
        executor.approve(run.approval_id, stranger),
        executor.approve(run.approval_id, OTHER_AGENT, elicited=True),
        executor.history.approval(run.approval_id, OTHER_AGENT),
        executor.history.show(run.run_id, stranger),
        executor.history.show(run.run_id, OTHER_AGENT),
        executor.cancel(run.run_id, OTHER_AGENT),
        executor.poll(run.run_id, APPROVER),
        executor.poll("run_\0", AGENT),
    ):
        with pytest.raises(NotFoundError):
            await refused
    assert [len(await executor.history.runs(caller)) for caller in (AGENT, OTHER_AGENT, stranger, APPROVER)] == [
        1,
        0,
        0,
        2,
    ]
    assert (
        bench.writes() == []
        and await executor.history.approvals(stranger) == await executor.history.approvals(AGENT) == []
    )
    assert (await executor.approve(run.approval_id, AGENT, elicited=True)).writes[0].approver == "bot (elicitation)"


async def test_the_run_keeps_the_requesters_credentials_and_a_shell_without_them_leaves_it_open(bench, monkeypatch):
    roles = (
        "[roles.agent]\nauth.lab = {env = 'BOT_KEY'}\n[roles.approver]\napprove = true\nauth.lab = {env = 'ANN_KEY'}"
    )
    monkeypatch.setenv("ANN_KEY", "key-of-the-approver")
    run = await bench.executor(extra=roles).execute(NOTE, AGENT)
    with pytest.raises(SpecseekError, match="BOT_KEY"):
        await bench.executor(extra=roles).approve(run.approval_id, APPROVER)
    monkeypatch.setenv("BOT_KEY", "key-of-the-agent")
    with pytest.raises(DeniedError):
        await bench.executor("deny", extra=roles).approve(run.approval_id, APPROVER)
    await bench.executor(extra=roles).approve(run.approval_id, APPROVER)
    assert [request.headers["authorization"] for request in bench.lab.requests] == ["Bearer key-of-the-agent"]


async def test_an_approval_does_not_follow_the_request_to_another_content(bench):
    run = await bench.executor().execute(NOTE, AGENT)
    again = await bench.executor(api="headers = {x-tenant = 'other'}").approve(run.approval_id, APPROVER)
    assert (again.status, bench.writes()) == ("pending_approval", [])


async def test_a_sensitive_read_asks_too_even_in_a_dry_run(bench):
    executor = bench.executor(extra="[[rules]]\neffect = 'ask'\npath = '/big'")
    run = await executor.execute(f"await {NOTE}; await {call('lab', 'GET', '/big')}; 1", AGENT, dry_run=True)
    assert (run.status, bench.received()) == ("pending_approval", [])
    run = await executor.approve(run.approval_id, APPROVER)
    assert (run.status, len(run.plan), bench.received()) == ("ok", 1, ["GET /big"])


async def test_a_replay_that_diverges_stops(bench):
    executor = bench.executor()
    run = await executor.execute(f"await {call('lab', 'GET', '/slow/1')}; await {NOTE}", AGENT)
    with executor.database.transaction() as connection:
        first = connection.execute(tables.journal.select().where(tables.journal.c.position == 0)).one()
        step = tables.unpack(first.entry, list)
        step[0]["run"]["code"] = step[0]["run"]["code"].replace("hi", "ho")
        connection.execute(tables.journal.update().where(tables.journal.c.position == 0), {"entry": tables.pack(step)})
    assert (await executor.approve(run.approval_id, APPROVER)).error.code == "replay_diverged"
    assert bench.writes() == []


async def test_a_dry_run_reads_lists_denied_writes_and_saves_nothing(bench):
    executor = bench.executor("deny")
    code = f"""await state.set('n', 1); const note = await {NOTE};
        await {call("lab", "PUT", "/documents/${note.id}", "await " + call("lab", "GET", "/documents/plain"))};
        return [note.text, await state.get('n')]"""
    run = await executor.execute(code, AGENT, dry_run=True)
    assert (run.status, run.result, run.approval_id, bench.received()) == (
        "ok",
        ["hi", 1],
        None,
        ["GET /documents/plain"],
    )
    assert [(write.method, write.decision) for write in run.plan] == [("POST", "deny"), ("PUT", "deny")]
    assert run.plan[1].request["body"] == {"title": "a", "size": 1}
    assert (await executor.execute("state.get('n')", AGENT)).result is None


@on_both
async def test_one_approval_covers_a_plan_of_thirty_writes(bench):
    executor = bench.executor()
    code = f"""for (let n = 0; n < 28; n++) await {call("lab", "POST", "/notes", "{n, id: crypto.randomUUID()}")};
        await {RETITLE}; await {call("lab", "PATCH", "/documents/plain", "{title: 'c'}")}; return 'done'"""
    run = await executor.execute(code, AGENT, dry_run=True)
    plan = await executor.history.approval(run.approval_id, APPROVER)
    assert (run.status, plan.plan, bench.writes()) == ("ok", True, [])
    done = await bench.executor().approve(run.approval_id, APPROVER)
    assert (done.run_id, done.status, done.result, done.plan, len(done.writes)) == (run.run_id, "ok", "done", [], 30)
    sent = [json.loads(request.body) for request in bench.lab.requests if request.body]
    assert sent == [proposal.request["body"] for proposal in plan.requests]


async def test_a_plan_can_use_what_an_earlier_write_would_answer(bench):
    executor = bench.executor()
    scale = call("cloudsim", "POST", "/applications/app-2/scale", "{replicas: 5}")
    code = f"const app = await {scale}; await {call('lab', 'POST', '/notes', '{app}')}"
    run = await executor.execute(code, AGENT, dry_run=True)
    assert (await executor.approve(run.approval_id, APPROVER)).status == "ok" and len(bench.writes()) == 2


async def test_what_a_plan_did_not_hold_asks_again(bench):
    executor = bench.executor()
    size = f"(await {call('lab', 'GET', '/documents/plain')}).size"
    run = await executor.execute(
        f"await {NOTE}; await {call('lab', 'POST', '/notes', f'{{n: {size}}}')}", AGENT, dry_run=True
    )
    bench.lab.documents["plain"]["size"] = 7
    run = await executor.approve(run.approval_id, APPROVER)
    [asked] = (await executor.history.approval(run.approval_id, APPROVER)).requests
    assert (run.status, len(bench.writes()), asked.request["body"]) == ("pending_approval", 1, {"n": 7})


async def test_a_grant_that_has_expired_asks_again(bench):
    executor = bench.executor()
    run = await executor.execute(f"await {RETITLE}; await {NOTE}", AGENT, dry_run=True)
    bench.lab.documents["plain"]["title"] = "moved"
    run = await executor.approve(run.approval_id, APPROVER)
    with executor.database.transaction() as connection:
        progress = tables.unpack(connection.execute(tables.runs.select()).one().progress, RunState)
        progress = replace(progress, grants=[replace(grant, expires_at=1) for grant in progress.grants])
        connection.execute(tables.runs.update(), {"progress": tables.pack(progress)})
    run = await executor.approve(run.approval_id, OPERATOR)
    assert (run.status, bench.writes()) == ("pending_approval", ["PATCH /documents/plain"])


async def test_a_change_of_role_neither_loses_a_run_nor_lets_its_caller_approve_it(bench):
    executor, promoted = bench.executor(), replace(AGENT, role="approver")
    code = f"await state.set('a', 1); await {NOTE}"
    run = await executor.execute(code, AGENT, idempotency_key="k")
    assert (await executor.execute(code, promoted, idempotency_key="k")).run_id == run.run_id
    assert (await executor.execute("state.get('a')", promoted)).result == 1
    with pytest.raises(DeniedError, match="its own"):
        await executor.approve(run.approval_id, promoted)
    await executor.approve(run.approval_id, APPROVER)
    assert (await executor.poll(run.run_id, promoted)).status == "ok"


@pytest.mark.parametrize("namesake", [local_operator("bot"), Caller("https://login.example.com", "bot", "agent")])
async def test_the_same_name_from_another_issuer_is_another_caller(bench, namesake):
    executor = bench.executor()
    run = await executor.execute("await state.set('a', 1)", AGENT)
    with pytest.raises(NotFoundError):
        await executor.poll(run.run_id, namesake)
    assert (await executor.execute("state.get('a')", namesake)).result is None


async def test_approving_a_read_leaves_a_dry_run_dry(bench):
    executor = bench.executor("allow", extra="[[rules]]\npath = '/big'\neffect = 'ask'")
    run = await executor.execute(f"await {NOTE}; await {call('lab', 'GET', '/big')}; await {NOTE}", AGENT, dry_run=True)
    await executor.approve(run.approval_id, APPROVER)
    assert (len((await executor.poll(run.run_id, AGENT)).plan), bench.received()) == (2, ["GET /big"])
