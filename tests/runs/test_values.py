"""A script gets an answer's real value or an error, and what it does not change goes back as it came."""

import json
import random
from decimal import Decimal

import pytest

from support.lab import AGENT, APPROVER, OPERATOR, call

pytestmark = pytest.mark.anyio

READ = f"const row = await {call('lab', 'GET', '/texts/row')};"
ROW = """{"name": "a", "rate": 0.123456789012345678, "near": 0.123456789012345679, "plain": 0.12345678901234568,
    "large": 1.0E16, "total": 12345678901234567.89, "huge": 1.2345678901234567891e20, "id": 12345678901234568,
    "almost": 1.000000000000000001, "one": 1, "whole": 2.0, "tiny": 1e-400,
    "lines": [{"id": 1, "price": {"net": 5.000000000000000001}}, {"id": 2, "price": {"net": 5}}]}"""


def exactly(text):
    return json.loads(text, parse_float=Decimal)


def put(body):
    return f"await {call('lab', 'PUT', '/texts/row', body)}"


@pytest.mark.parametrize(
    "body",
    [
        "Object.assign(row, {name: 'b'})",
        "{...row, name: 'b'}",
        "{...structuredClone(row), name: 'b'}",
        "Object.fromEntries([...Object.entries(row), ['name', 'b']])",
        "JSON.stringify({...row, name: 'b'})",
    ],
)
async def test_a_number_that_the_script_did_not_change_goes_back_with_its_value(bench, body):
    bench.lab.documents["row"] = ROW
    run = await bench.executor().execute(f"{READ} return {put(body)}", AGENT)
    executor = bench.executor()
    approval = await executor.history.approval(run.approval_id, APPROVER)
    changes = [line for line in approval.requests[0].diff.splitlines()[2:] if line[0] in "+-"]
    assert changes == ['-  "name": "a",', '+  "name": "b",'] and "0.123456789012345679" in approval.text()
    await executor.approve(run.approval_id, APPROVER)
    expected = exactly(ROW) | {"name": "b"}
    assert exactly(bench.lab.documents["row"]) == expected
    assert exactly((await executor.poll(run.run_id, AGENT)).text())["result"] == expected


async def test_any_decimals_survive_being_saved_sorted_and_copied(bench):
    draw, executor = random.Random(2), bench.executor("allow")
    forms = ["{}.{}", "-0.{}{}", "{}.{}E-7", "1.{1}e+{2}", "7.000000000000000000{3}"]
    parts = ((draw.randrange(10**18), draw.randrange(10**9), draw.randrange(30), draw.randrange(4)) for _ in range(300))
    rows = [f'{{"id": {n}, "value": {draw.choice(forms).format(*part)}}}' for n, part in enumerate(parts)]
    bench.lab.documents["row"] = text = f"[{','.join(rows)}]"
    assert (await executor.execute(f"{READ} await state.set('rows', row)", OPERATOR)).error is None
    copy = "(await state.get('rows')).reverse().map(({id, value}) => ({id, value}))"
    assert (await executor.execute(put(copy), OPERATOR)).error is None
    assert exactly(bench.lab.documents["row"]) == exactly(text)[::-1]


async def test_the_scripts_own_numbers_are_its_own(bench):
    bench.lab.documents["row"] = '{"rate": 0.123456789012345678, "almost": 1.000000000000000001}'
    body = "{almost: 1, count: [0].length, double: row.rate * 2, copy: row.rate, own: 0.987654321987654321}"
    await bench.executor("allow").execute(READ + put(body), OPERATOR)
    assert bench.lab.documents["row"] == (
        b'{"almost":1,"count":1,"double":0.24691357802469135,"copy":0.123456789012345678,"own":0.987654321987654321}'
    )


async def test_a_number_that_may_be_either_of_two_is_refused(bench):
    executor, bench.lab.documents["row"] = bench.executor("allow"), ROW
    run = await executor.execute(READ + put("{other: row.near}"), OPERATOR)
    assert "cannot tell apart" in run.error.reason and "JSON.rawJSON" in run.error.action and bench.writes() == []
    await executor.execute(READ + put("{other: JSON.rawJSON('0.123456789012345679')}"), OPERATOR)
    assert bench.lab.documents["row"] == b'{"other":0.123456789012345679}'


async def test_a_diff_shows_a_change_past_the_digits_of_a_double(bench):
    executor, bench.lab.documents["row"] = bench.executor(), '{"rate": 0.123456789012345678}'
    run = await executor.execute(put("{rate: 0.12345678901234568}"), AGENT)
    diff = (await executor.history.approval(run.approval_id, APPROVER)).requests[0].diff
    assert '-  "rate": 0.123456789012345678\n+  "rate": 0.12345678901234568' in diff


async def test_broken_json_is_an_error_with_the_body(bench):
    executor = bench.executor("allow")
    for bench.lab.documents["row"] in ('[{"id": 1}, {"id": 2', '[{"ratio": NaN}]'):
        error = (await executor.execute(f"{READ} row.length", OPERATOR)).error
        assert (error.code, error.status, error.body) == ("response_malformed", 200, bench.lab.documents["row"])
    write = "lab.request({method: 'PUT', path: '/texts/row', headers: {'x-cut': 3}, body: [1, 2]})"
    run = await executor.execute(write, OPERATOR)
    assert (run.error.body, run.writes[0].status) == ("[1,", 200) and "do not repeat" in run.error.action


async def test_the_caller_is_told_whenever_an_answer_was_changed(bench, monkeypatch):
    monkeypatch.setenv("PASSWORD", "admin")
    executor = bench.executor(api="auth = {username = 'admin', env = 'PASSWORD'}")
    bench.lab.documents["row"] = '[{"role": "admin"}, {"role": "user"}]'
    run = await executor.execute(f"{READ} row.filter((user) => user.role == 'admin').length", OPERATOR)
    assert (run.result, run.note) == (1, "")
    bench.lab.documents["row"] = '{"password": "admin"}'
    for end, dry_run in (("1", False), ("1", True), ("throw 1", False), (put("{}"), False)):
        run = await executor.execute(READ + end, OPERATOR, dry_run=dry_run)
        assert "GET /texts/{name} contained the API's credential" in run.note
    assert "contained the API's credential" in (await executor.approve(run.approval_id, APPROVER)).note
