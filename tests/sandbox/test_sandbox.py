"""What a script can do, in the forms that models send it, and how each runaway ends."""

import asyncio
import base64
import json
import sys
from urllib.parse import parse_qsl, urlencode

import psutil
import pytest

from specseek.errors import BusyError, InputError, LimitError
from specseek.runs import runner
from specseek.sandbox import SandboxPool
from specseek.settings.execute import ExecuteSettings
from support.lab import AGENT, BIG, OPERATOR, call, until

pytestmark = pytest.mark.anyio

FORMS = {
    "return 1 + 1": 2,
    "1 + 1": 2,
    "const a = await Promise.resolve(2);\na; // the answer": 2,
    "const a = 2\n{a, b: 3}": {"a": 2, "b": 3},
    "const a = [1, 2];\na\n  .map((n) => n * 2)\n  .join()": "2,4",
    "const a = 1\n+ 1\na": 2,
    "const a = 1;\n({ a });": {"a": 1},
    "if (true) { 1 } else { 2 }\n`a;\n${1 + 1}`": "a;\n2",
    'const u = "http://x;//y"; u': "http://x;//y",
    "let n = 0\nfor (const i of [1, 2])\n  n += i\nn": 3,
    "let n = 0\nfor (const i of [1, 2])\n  n += i": None,
    "```js\nreturn 2\n```": 2,
    "```\r\n1 + 1\r\n```\r\n": 2,
    "Here it is:\n```javascript\nconst a = 2;\n```\nand then\n```js\na\n```\nDone.": 2,
    'return "```"': "```",
    "async () => { return await 2 }": 2,
    "// a comment\nasync () => 2;": 2,
    "(async () => { await sleep(1); return 2 })();": 2,
    "async function run() { return 2 }": 2,
    "const two = 2;\nasync function main() { return two }": 2,
    "let runs = 0;\nasync function main() { return ++runs }\nmain();": 1,
    "export default async function () { return 2 }": 2,
    "return later();\nfunction later() { return 2 }": 2,
    "const a = 1;\nfunction unused() { throw new Error('called') }": None,
    "\ufeff'中文'": "中文",
    "let n = 0;\nif (n) n = 1;\nelse\n  n = 2": None,
    "async () => {\nlet n = 0;\n" + "n++;\n" * 4000 + "return n;\n}": 4000,
    "const state = 2, search = 3; state + search": 5,
}

LIBRARY = {
    "[new Map([['a', 1]]), new Set([1]), new Date(0), 2n ** 64n]": [{"a": 1}, [1], "1970-01-01T00:00:00.000Z", 2**64],
    "'😀😀'.slice(0, 3) + '\\\\ud83d'": "😀\ufffd\\ud83d",
    "new TextDecoder().decode(new TextEncoder().encode('é中😀'))": "é中😀",
    "new TextDecoder().decode(new Uint8Array([97, 255, 98]))": "a\ufffdb",
    "[...new TextEncoder().encode('中')]": list("中".encode()),
    "[btoa('a:b'), atob('YTpi')]": ["YTpi", "a:b"],
    "String(new URLSearchParams({q: 'a b&中!', n: 1}))": urlencode({"q": "a b&中!", "n": 1}),
    "[...new URLSearchParams('?a=1+2&a=%E4%B8%AD&b&c=%zz=')]": [
        list(pair) for pair in parse_qsl("a=1+2&a=%E4%B8%AD&b&c=%zz=", keep_blank_values=True)
    ],
    "const u = new URL('../x?page=2', 'https://h:1/a/b/c'); [u.host, u.pathname, u.searchParams.get('page')]": [
        "h:1",
        "/a/x",
        "2",
    ],
    "const a = {b: [1]}, c = structuredClone(a); c.b.push(2); a": {"b": [1]},
    "const [r, e] = structuredClone([/a/i, new TypeError('no')]); [r.test('A'), `${e}`]": [True, "TypeError: no"],
    "const b = new ArrayBuffer(3); structuredClone([b, new DataView(b, 1)]).map((each) => each.byteLength)": [3, 2],
    "const seen = []; setTimeout(() => seen.push(2), 5); setTimeout(() => seen.push(1)); await sleep(9); seen": [1, 2],
    "let n = 0; const t = setInterval(() => ++n == 3 && clearInterval(t), 1); while (n < 3) await sleep(2); n": 3,
    "const t = Date.now(); await sleep(20); Date.now() - t >= 19": True,
    "const t = Date.now(); while (Date.now() < t + 5); new Date().getTimezoneOffset()": 0,
    "await Promise.race([sleep(1e6), 2])": 2,
    "new Set(Array.from({length: 99}, () => Math.random())).size": 99,
    "[typeof fetch, typeof require, typeof process, typeof os, typeof std, typeof Atomics]": ["undefined"] * 6,
    "'a'.repeat(3000) + 'b'.repeat(3000)": "a" * 3000 + "b" * 3000,
    "Object.keys(apis).sort()": ["cloudsim", "lab"],
}

FAILURES = {
    "while (true) {}": "cpu_limit",
    "await sleep(1); for (;;) try { for (;;); } catch {}": "cpu_limit",
    "const again = () => { Promise.resolve().then(again) }; again(); await new Promise(() => {})": "cpu_limit",
    "/(a+)+$/.test('a'.repeat(60) + 'b')": "cpu_limit",
    "const kept = []; for (;;) kept.push('x'.repeat(10000) + kept.length)": "memory_limit",
    "const kept = []; for (;;) kept.push({n: [kept.length]})": "memory_limit",
    "const kept = []; for (;;) kept.push(new Uint8Array(1 << 20))": "memory_limit",
    "const down = () => down() + 1; down()": "stack_overflow",
    "await new Promise(() => {})": "never_settles",
    "'x'.repeat(1_100_000)": "output_limit",
    "for (;;) await state.get('a')": "request_limit",
    "await import('os')": "script_error",
    "const a = {}; a.a = a; a": "script_error",
    "let a = []; for (let i = 0; i < 500; i++) a = [a]; a": "script_error",
    "({late: sleep(1)})": "script_error",
    "10n ** 5000n": "script_error",
    "lab.request({toJSON: () => 1})": "script_error",
    "Array.prototype.at = () => 0; Object.prototype.toJSON = () => 1; throw 1": "script_error",
    """Object.assign(WeakMap.prototype, {has: () => true, get: () => ({code: "\0", reason: "", action: ""})});
        null.a""": "script_error",
    "import fs from 'fs'": "syntax_error",
    "await state.set(1, 2)": "invalid_call",
    "await apis.nowhere.request({method: 'GET', path: '/'})": "unknown_api",
}

LINES = {
    "const a = 1;\n\nnull.x": 3,
    "```js\nawait sleep(1);\nthrow new Error('no');\n```": 3,
    "const a = 1;\nconst b: number = 2;\nreturn b": 2,
    "async () => {\n  await 1;\n  missing();\n}": 3,
    f"const a = 1;\nawait {call('lab', 'GET', '/documents/none')};\nreturn a": 2,
    "[1].forEach(async () => {\n  await 1;\n  null.x;\n});\nreturn 1": 3,
    "setTimeout(async () => {\n  null.x;\n});\nawait sleep(1e5)": 2,
    "await sleep(1);\nsetTimeout(() => {\n  JSON.parse('{');\n});\nawait sleep(1e5)": 3,
}


@pytest.mark.parametrize("table", [FORMS, LIBRARY], ids=["forms", "library"])
async def test_scripts_give_the_expected_value(bench, table):
    executor = bench.executor()
    results = {code: await executor.execute(code, OPERATOR) for code in table}
    assert {code: run.error or run.result for code, run in results.items()} == table


async def test_each_runaway_has_its_own_error_and_the_executor_lives_on(bench):
    executor = bench.executor(cpu_seconds=0.3, memory_mb=8, max_result_mb=1, max_requests=20)
    results = await asyncio.gather(*(executor.execute(code, OPERATOR) for code in FAILURES))
    assert {code: run.error and run.error.code for code, run in zip(FAILURES, results, strict=True)} == FAILURES
    assert (await executor.execute("2", OPERATOR)).result == 2


async def test_errors_give_the_callers_own_line(bench):
    executor = bench.executor()
    assert {code: (await executor.execute(code, OPERATOR)).error.line for code in LINES} == LINES


async def test_wall_time_is_a_limit_of_its_own_and_longer_in_the_background(bench):
    executor = bench.executor(wall_seconds=0.2)
    assert (await executor.execute("await sleep(1e6)", OPERATOR)).error.code == "time_limit"
    started = await executor.execute("await sleep(400); 2", OPERATOR, background=True)
    assert started.status == "running"
    assert (await executor.poll(started.run_id, OPERATOR, wait=60)).result == 2


async def test_logs_are_bounded_and_outlive_a_runaway(bench):
    executor = bench.executor(cpu_seconds=0.1, max_log_chars=100)
    run = await executor.execute("console.log('n = %d', 1, {a: 2n}); for (;;) console.error('spam')", OPERATOR)
    assert run.logs[0] == 'n = 1 {"a":2}' and "log is full" in run.logs[-1] and len("".join(run.logs)) < 200


async def test_empty_and_oversized_code_is_refused(bench):
    executor = bench.executor(max_code_bytes=10)
    with pytest.raises(LimitError, match="10 bytes"):
        await executor.execute("'中文中文'", OPERATOR)
    with pytest.raises(InputError, match="empty"):
        await executor.execute(" \n", OPERATOR)


async def test_requests_are_concurrent_up_to_the_limit(bench):
    gated = "(n) => lab.request({method: 'GET', path: '/gate', headers: {'x-n': `${n}`}})"
    run = asyncio.create_task(
        bench.executor(max_parallel_requests=3).execute(f"Promise.all([1, 2, 3, 4, 5].map({gated}))", OPERATOR)
    )
    await until(lambda: len(bench.received()) >= 3)
    await asyncio.sleep(0.05)
    assert len(bench.received()) == 3
    bench.lab.gate.set()
    assert len((await run).result) == 5


async def test_runs_past_the_limit_are_told_to_come_back(bench, monkeypatch):
    monkeypatch.setattr(runner, "_QUEUE_SECONDS", 0.05)
    executor = bench.executor(max_runs=1)
    first = await executor.execute("await sleep(1e6)", OPERATOR, background=True)
    with pytest.raises(BusyError):
        await executor.execute("1", OPERATOR)
    await executor.cancel(first.run_id, OPERATOR)
    assert (await executor.execute("1", OPERATOR)).result == 1


async def test_identical_concurrent_reads_are_sent_once_unless_a_write_comes_between(bench):
    executor, read = bench.executor("allow"), call("lab", "GET", "/documents/plain")
    run = await executor.execute(f"const [a, b] = await Promise.all([{read}, {read}]); a.size++; b.size", OPERATOR)
    assert run.result == 1 and len(bench.received("GET")) == 1
    await executor.execute(f"await {read}; await {read}", OPERATOR)
    assert len(bench.received("GET")) == 3
    write = call("lab", "POST", "/notes", "{}")
    await executor.execute(f"await Promise.all([{read}, {write}, {write}, {read}])", OPERATOR)
    assert len(bench.received("GET")) == 5 and len(bench.writes()) == 2


async def test_large_integers_and_bytes_cross_unharmed(bench):
    executor = bench.executor("allow")
    code = f"""const big = await {call("lab", "GET", "/big")}, blob = await {call("lab", "GET", "/blob")};
        await {call("lab", "POST", "/notes", "{id: big.id}")};
        return [big, `${{big.id}}`, JSON.stringify(big.id), blob instanceof Uint8Array, blob]"""
    big, *rest, blob = (await executor.execute(code, OPERATOR)).result
    assert big == {"id": BIG, "ratio": 1.5e300} and rest == [str(BIG), str(BIG), True]
    assert base64.b64decode(blob["$bytes"]) == bytes(range(256))
    assert json.loads(bench.lab.requests[-1].body) == {"id": BIG}
    rounded = await executor.execute(call("lab", "POST", "/notes", f"{{id: {BIG}}}"), OPERATOR)
    assert "BigInt" in rounded.error.reason and len(bench.writes()) == 1


async def test_answers_are_bounded_singly_and_together(bench):
    executor = bench.executor(max_response_mb=1, max_journal_mb=2)
    assert (
        await executor.execute(call("lab", "GET", "/blob?size=2000000"), OPERATOR)
    ).error.code == "response_too_large"
    run = await executor.execute(f"for (;;) await {call('lab', 'GET', '/blob?size=900000')}", OPERATOR)
    assert run.error.code == "journal_limit"


async def test_an_answer_outside_2xx_throws_with_status_and_body(bench):
    executor, missing = bench.executor(), call("lab", "GET", "/documents/none")
    caught = await executor.execute(f"try {{ await {missing} }} catch (e) {{ return [e.status, e.body] }}", OPERATOR)
    assert caught.result == [404, {"detail": "Not Found"}]
    error = (await executor.execute(missing, OPERATOR)).error
    assert (error.code, error.status, error.body) == ("api_error", 404, {"detail": "Not Found"})
    full = await executor.execute("cloudsim.request({method: 'GET', path: '/applications', full: true})", OPERATOR)
    assert (full.result["status"], full.result["headers"]["x-total-count"], len(full.result["body"])) == (200, "3", 3)


async def test_writes_that_nobody_awaits_are_sent_or_fail_the_run(bench):
    code = f"[1, 2].forEach(async () => {{ await {call('lab', 'POST', '/notes', '{}')} }}); return 'done'"
    assert (await bench.executor("deny").execute(code, OPERATOR)).error.code == "write_denied"
    run = await bench.executor("allow").execute(code, OPERATOR)
    assert run.result == "done" and [write.status for write in run.writes] == [201, 201]


THROWS = "async () => { await 1; throw new Error('lost') }"
UNHANDLED = {
    f"const sync = {THROWS};\nsync(); return 'done'": ("script_error", 1),
    f"[1, 2].map({THROWS}); return 'done'": ("script_error", 1),
    f"const sync = async () => {{\nawait {call('lab', 'GET', '/documents/none')} }}; sync(); 1": ("api_error", 2),
    f"{call('lab', 'GET', '/big')}.then((big) => big.no.such); return 'done'": ("script_error", 1),
    f"{call('lab', 'POST', '/notes', '{}')}; await sleep(20); return 'done'": ("write_denied", 1),
    f"({THROWS})().finally(() => {{}}); await sleep(1)": ("script_error", 1),
    f"await new Promise({THROWS})": ("script_error", 1),
    "state.set('', 1); return 'done'": ("invalid_call", 1),
    "Promise.reject(); return 'done'": ("script_error", None),
}
HANDLED = [
    f"const late = ({THROWS})(); await sleep(5); await late.catch(() => {{}})",
    f"await Promise.allSettled([1, 2].map({THROWS}))",
    f"try {{ await Promise.all([1, 2].map({THROWS})) }} catch {{}}",
    f"await Promise.race([1, ({THROWS})()]); await Promise.any([({THROWS})(), 1])",
    "try { for await (const _ of (async function* () { throw 1 })()); } catch {}",
    f"for (let n = 0; n < 20000; n++) await ({THROWS})().catch(() => {{}})",
    "const down = async () => { await down() }; await down().catch(() => {})",
]


@pytest.mark.skipif(sys.platform == "win32", reason="the engine's build for Windows does not tell of them")
async def test_a_rejection_that_nobody_handles_fails_the_run(bench):
    executor = bench.executor("deny", memory_mb=8)
    errors = {code: (await executor.execute(code, OPERATOR)).error for code in [*UNHANDLED, *HANDLED]}
    found = {code: error and (error.code, error.line) for code, error in errors.items()}
    assert found == UNHANDLED | dict.fromkeys(HANDLED)


async def test_a_note_tells_what_ok_would_hide(bench):
    executor = bench.executor("allow", api="check = false")
    run = await executor.execute(f"await {call('lab', 'POST', '/sessions', '{}')}.catch(() => {{}}); 1", OPERATOR)
    assert run.status == "ok" and "1 write(s) with an error" in run.note
    assert "`return`" in (await executor.execute(f"const big = await {call('lab', 'GET', '/big')}", OPERATOR)).note


async def test_a_write_whose_answer_is_too_large_is_not_to_be_repeated(bench):
    write = call("lab", "POST", "/notes", "{text: 'x'.repeat(1_100_000)}")
    run = await bench.executor("allow", max_response_mb=1).execute(write, OPERATOR)
    assert (run.error.status, run.writes[0].status) == (201, 201) and "do not repeat" in run.error.action


async def test_what_models_reach_for_names_its_replacement(bench):
    executor = bench.executor()
    advice = {
        "Buffer.from('a')": "toBase64",
        "btoa('中')": "toBase64",
        "new FormData()": "filename",
        "lab.get('/')": "path",
        "new Intl.DateTimeFormat()": "toISOString",
    }
    for code, word in advice.items():
        assert word in (await executor.execute(code, OPERATOR)).text(), code


async def test_work_that_is_left_behind_is_finished_or_told_of(bench):
    write = call("lab", "POST", "/notes", "{}")
    run = await bench.executor("deny").execute(f"{write}; await sleep(50); return 1", OPERATOR)
    assert "write_denied" in run.text()
    executor, later = bench.executor("allow"), f"(async () => {{ await sleep(20); await {write} }})();"
    assert len((await executor.execute(f"{later} return", OPERATOR)).writes) == 1
    assert "before a timer fired" in (await executor.execute(f"{later} return 1", OPERATOR)).logs[0]


@pytest.mark.skipif(sys.platform == "win32", reason="there the limit on wall time ends it")
async def test_a_script_stuck_inside_the_engine_is_killed_by_the_system(bench):
    stuck = "Array.prototype.copyWithin.call({length: 2 ** 53 - 1}, 0, 1)"
    assert (await bench.executor(cpu_seconds=0.1).execute(stuck, OPERATOR)).error.code == "cpu_limit"


async def test_search_and_describe_see_only_the_roles_apis(bench):
    executor = bench.executor(extra="[roles.agent]\napis = ['cloudsim']")
    code = """const {results} = await search('scale an application', {limit: 30});
        const {example} = await describe('cloudsim', 'post', '/applications/{id}/scale');
        return [[...new Set(results.map((hit) => hit.api))], example.includes('/scale'),
            typeof lab, Object.keys(apis)]"""
    assert (await executor.execute(code, AGENT)).result == [["cloudsim"], True, "undefined", ["cloudsim"]]


async def test_a_service_for_some_apis_cannot_call_the_others(bench):
    executor = bench.executor(only=["cloudsim"])
    run = await executor.execute(call("apis.lab", "GET", "/big"), OPERATOR)
    assert (run.error.code, bench.received()) == ("unknown_api", [])


async def test_observers_hear_of_real_requests_and_not_of_replayed_ones(bench):
    events = []
    executor = bench.executor(observers={"on_request": lambda *event: events.append(event)})
    code = f"await {call('lab', 'GET', '/slow/1')}; await {call('lab', 'POST', '/notes', '{}')}"
    await executor.approve((await executor.execute(code, AGENT)).approval_id, OPERATOR)
    seen = [(caller.name, record.method, record.path, record.status) for caller, record, _ in events]
    assert seen == [("bot", "GET", "/slow/{ms}", 200), ("bot", "POST", "/notes", 201)]


def _sandboxes():
    return [child for child in psutil.Process().children(recursive=True) if _is_sandbox(child)]


def _is_sandbox(process):
    try:
        return any(part.endswith("worker.py") for part in process.cmdline())
    except psutil.Error:
        return False


@pytest.mark.parametrize("fork", [False, sys.platform != "win32"], ids=["spawned", "forked"])
async def test_children_are_confined_replaced_when_they_die_and_never_left_behind(fork, monkeypatch):
    monkeypatch.setenv("A_SECRET", "1")
    others = set(_sandboxes())
    pool = SandboxPool(ExecuteSettings(), fork=fork)
    pool.keep_ready(1)
    run = {"code": "6 * 7", "seed": "01" * 16, "log_chars": 0, "apis": "", "recipes": "", "globals": []}
    for _ in range(2):
        child = await pool.take(ExecuteSettings())
        ours = set(_sandboxes()) - others
        assert ours and all("A_SECRET" not in process.environ() for process in ours)
        if sys.platform == "linux":
            assert (0, 0) in [process.rlimit(psutil.RLIMIT_NOFILE) for process in ours]
        turn = await child.turn(json.dumps({"now": 0, "elapsed": 0, "run": run}).encode())
        assert bytes(turn.end.value) == b"42"
        for process in ours:
            process.kill()
        await until(lambda: not child.alive and not set(_sandboxes()) - others)  # noqa: B023
        pool.give_back(child)
    await pool.aclose()
    assert not set(_sandboxes()) - others
