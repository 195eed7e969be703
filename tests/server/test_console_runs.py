"""The console's approvals and runs, in Chromium."""

import asyncio
import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from fastapi.responses import JSONResponse
from playwright.sync_api import expect

from specseek import cloudsim
from specseek.access import local_operator
from specseek.execute import Executor
from specseek.store import Database, runs
from support.browser import open_as, poll_now
from support.serving import make_tokens, serving, write_config

DELETE = 'await cloudsim.request({method: "DELETE", path: "/applications/{id}", params: {id: "app-3"}})'
DESCRIBE = 'await cloudsim.request({method: "PATCH", path: "/applications/app-1", body: {description: "new"}})'


@pytest.fixture(scope="module")
def shared_desk(index, tmp_path_factory):
    app = cloudsim.create_app()

    @app.middleware("http")
    async def misbehave(request, answer):
        if request.method == "GET" and app.state.fails_reads:
            return JSONResponse({}, 500)
        while request.method != "GET" and app.state.holds_writes:
            await asyncio.sleep(0.02)
        return await answer(request)

    with cloudsim.running(app) as url:
        config = write_config(tmp_path_factory.mktemp("desk"), f'[apis.cloudsim]\nbase_url = "{url}"\nwrites = "ask"')
        tokens = make_tokens(config, bot="agent", nightly_job="agent", lin="approver", ada="approver")
        with serving(config, index, tokens=tokens) as site:
            site.api = app.state
            site.run = lambda code, who="bot", **options: site.post("/v1/execute", who, code=code, **options).json()
            yield site


@pytest.fixture
def desk(shared_desk):
    """Nothing waits for approval, and its API can be made to fail its reads or to hold its writes."""
    api = shared_desk.api
    api.fails_reads = api.holds_writes = False
    api.requests.clear()
    shared_desk.writes = lambda: [request.method for request in api.requests if request.method != "GET"]
    yield shared_desk
    api.holds_writes = False
    for approval in shared_desk.get("/v1/approvals", "lin").json()["approvals"]:
        approver = "ada" if approval["caller"] == "lin" else "lin"
        shared_desk.post(f"/v1/approvals/{approval['approval_id']}/deny", approver)


def row_of(page, run):
    return page.locator(".run", has_text=run["run_id"])


def approve(card):
    card.get_by_role("button", name="Approve").click()


def test_an_approver_may_decide_for_another_caller_with_the_same_name(page, desk):
    async def run_as_operator():
        async with Executor(desk.service.served.searcher, desk.service.config) as executor:
            await executor.execute(DESCRIBE.replace('"new"', '"by a namesake"'), local_operator("lin"))

    with ThreadPoolExecutor(1) as thread:  # Playwright has this thread's event loop
        thread.submit(asyncio.run, run_as_operator()).result()
    desk.run(DELETE, "lin")
    open_as(page, desk, "lin", "#approvals")
    expect(page.locator(".approval", has_text="DELETE")).to_contain_text("Someone else must approve your own run.")
    card = page.locator(".approval", has_text="PATCH")
    expect(card.get_by_role("button", name="Approve")).to_be_visible()
    approve(card)
    expect(card).to_contain_text("The run finished.")
    assert desk.writes() == ["PATCH"]


def test_an_approver_is_shown_the_characters_that_hide_text(page, desk):
    desk.run(f"{DELETE} // 你好\U000e0041\U000e0100\ufe01\u3164\u034f")
    open_as(page, desk, "lin", "#approvals")
    expect(page.locator(".approval")).to_contain_text(r"// 你好\u{e0041}\u{e0100}\u{fe01}\u{3164}\u{34f}")


def test_an_old_failure_is_found_by_status_caller_and_id_or_by_showing_more(page, desk):
    failed = desk.run("throw new Error('no')", "nightly_job")
    for _ in range(100):
        desk.run("1")
    open_as(page, desk, "lin", "#runs")
    rows, row = page.locator(".run"), row_of(page, failed)
    expect(page.locator("#runs-count")).to_have_text("The newest 100 runs. There are older ones.")
    expect(row).to_have_count(0)
    page.get_by_role("button", name="Show more").click()
    expect(row).to_have_count(1)
    expect(page.get_by_role("button", name="Show more")).to_be_hidden()

    for label, typed in (("Caller", "LY_J"), ("Id", f" {failed['run_id'][6:]} ")):
        page.locator("#run-filters").get_by_label(label).fill("%")
        expect(page.locator("#runs-notice")).to_have_text("No run matches.")
        page.locator("#run-filters").get_by_label(label).fill(typed)
        expect(rows).to_have_text([re.compile(failed["run_id"])])
        page.locator("#run-filters").get_by_label(label).fill("")
        expect(rows).to_have_count(100)
    page.get_by_label("Status").select_option("failed")
    expect(row).to_have_count(1)
    expect(rows.locator("summary .green")).to_have_count(0)


def test_pages_of_runs_join_up_and_show_a_caller_only_their_own(desk):
    def listed(who="lin", **query):
        answer = desk.get("/v1/runs", who, **query).json()
        return [run["run_id"] for run in answer["runs"]], answer["more"]

    older, plan, newer = desk.run("1"), desk.run(DESCRIBE, dry_run=True), desk.run("2")
    assert listed(limit=2) == ([newer["run_id"], plan["run_id"]], True)
    assert listed(limit=1, before=plan["run_id"])[0] == [older["run_id"]]
    assert listed(outcome="waiting") == listed(id=plan["approval_id"]) == ([plan["run_id"]], False)
    assert listed(outcome="ok", limit=2)[0] == [newer["run_id"], older["run_id"]]
    assert listed("nightly_job", caller="bot") == listed("nightly_job", id=plan["approval_id"]) == ([], False)
    assert desk.get("/v1/runs", "nightly_job", before=newer["run_id"]).status_code == 404


def test_a_run_shows_real_urls_the_line_of_its_error_and_the_write_that_it_asked_for(page, desk):
    read = '{method: "GET", path: "/applications/{id}/logs", params: {id: "app-2"}, query: {limit: 3}}'
    failed = desk.run(f"\n\nawait cloudsim.request({read});\nnull.name;\nreturn 1")
    open_as(page, desk, "lin", f"#runs/{failed['run_id']}")
    row = row_of(page, failed)
    expect(row.get_by_text(re.compile(r"^http://127.0.0.1:\d+/applications/app-2/logs\?limit=3$"))).to_be_visible()
    expect(row.locator(".failed-line")).to_have_text("Line 4: null.name;")
    expect(row.locator(".lines > .red")).to_have_text("null.name;")

    waiting = desk.run(DELETE)
    page.get_by_role("link", name="Runs").click()
    (row := row_of(page, waiting)).locator("summary").click()
    expect(row.locator(".asked")).to_contain_text(re.compile("Waiting for a person.*DELETE.*/applications/app-3"))
    desk.post(f"/v1/approvals/{waiting['approval_id']}/deny", "ada", reason="still in use")
    poll_now(page)
    expect(row.locator(".asked")).to_contain_text(re.compile("Denied by ada.*DELETE.*/applications/app-3"))
    expect(row).to_contain_text("still in use")


def test_a_slow_write_is_followed_to_its_end(page, desk):
    run, card = desk.run(DESCRIBE), page.locator(".approval")
    desk.api.holds_writes = True
    open_as(page, desk, "lin", "#approvals")
    approve(card)
    expect(card).to_contain_text(re.compile("Approved by lin.*The run continues"))
    desk.api.holds_writes = False
    expect(card).to_contain_text(re.compile(r"accepted 1 write \(200\).*The run finished"))  # by the page's own polling
    card.get_by_role("link", name="Open the run").click()
    expect(row_of(page, run).get_by_text("decided by lin")).to_be_visible()


def test_a_lost_answer_to_approve_ends_in_what_really_happened(page, desk):
    desk.run(DESCRIBE)
    open_as(page, desk, "lin", "#approvals")
    card = page.locator(".approval")
    page.route("**/approve?*", lambda route: route.abort(), times=1)
    approve(card)
    expect(card).to_contain_text("Your decision has not arrived.")
    assert not desk.writes()

    page.route("**/v1/**", lambda route: route.abort())
    page.route("**/approve?*", lambda route: (route.fetch(), route.fulfill(status=504, body="Gateway Timeout")))
    approve(card)
    expect(card).to_contain_text("No answer came.")
    expect(card.get_by_role("button", name="Approve")).to_be_disabled()
    poll_now(page)
    expect(page.locator("#poll-notice")).to_contain_text("does not answer")
    page.unroute_all()
    poll_now(page)
    expect(card).to_contain_text(re.compile("Approved by lin.*The run finished.*Open the run"))
    expect(page.locator("main .notice:visible")).to_have_count(0)
    assert desk.writes() == ["PATCH"]


def test_what_others_decide_and_what_expires_is_shown(page, desk):
    approved, denied, cancelled, plan = [desk.run(f"{DESCRIBE} // {n}", dry_run=n == 3) for n in range(4)]
    page.clock.install()
    open_as(page, desk, "lin", "#approvals")
    cards = page.locator(".approval")
    expect(cards).to_have_count(4)
    desk.post(f"/v1/approvals/{approved['approval_id']}/approve", "ada")
    desk.post(f"/v1/approvals/{denied['approval_id']}/deny", "ada", reason="not today")
    desk.post(f"/v1/runs/{cancelled['run_id']}/cancel", "bot")
    page.clock.set_system_time(time.time() + 600)
    poll_now(page)
    told = ["Approved by ada.*The run finished", "Denied by ada.*not today", "Withdrawn", "^$"]
    expect(cards.locator(".outcome")).to_have_text(list(map(re.compile, told)))
    expect(cards.last.locator("time").first).to_have_text(re.compile(r"1\d minutes ago"))
    expect(page.locator("#pending-count")).to_have_text("1")

    page.get_by_role("link", name="Runs").click()
    expect(row_of(page, plan).locator(".pill.amber")).to_have_text("plan waits")
    desk.post(f"/v1/runs/{plan['run_id']}/cancel", "bot")
    poll_now(page)
    expect(row_of(page, plan).locator(".pill:not(.green)")).to_have_text("dry run")

    run = desk.run(DELETE)
    page.get_by_role("link", name="Approvals").click()
    expect(cards).to_have_count(1)
    expire(desk, run)
    poll_now(page)
    expect(cards).to_contain_text(re.compile("Expired before anyone decided.*It was not sent"))
    expect(cards.get_by_role("button")).to_have_count(0)


def expire(desk, run):
    """As if its time had run out."""
    with closing(Database(desk.service.config)) as database, database.transaction() as connection:
        connection.execute(runs.update().where(runs.c.id == run["run_id"]).values(due_at=0))
    assert desk.get(f"/v1/runs/{run['run_id']}", "bot").json()["error"]["code"] == "approval_expired"


def test_a_resource_that_cannot_be_read_is_not_said_to_have_changed(page, desk):
    desk.run(DESCRIBE)
    open_as(page, desk, "lin", "#approvals")
    first, second = page.locator(".approval").first, page.locator(".approval").nth(1)
    desk.api.fails_reads = True
    approve(first)
    expect(first).to_contain_text(re.compile("Not sent.*could not be read.*The run asks again"))
    expect(second).to_contain_text("After the approval, the resource could not be read (the API answered 500)")
    expect(second).to_contain_text("There is no diff: the resource could not be read (the API answered 500).")
    expect(page.locator("#approvals")).not_to_contain_text("changed")
    assert not desk.writes()
    approve(second)
    expect(second).to_contain_text("The run finished.")
    assert desk.writes() == ["PATCH"]


@pytest.mark.parametrize("newer", [0, 25], ids=["at the top", "scrolled"])
def test_scroll_selection_and_focus_stay_while_runs_arrive(page, desk, newer):
    run = desk.run(DESCRIBE, "ada")
    for _ in range(newer):
        desk.run("1", "ada")
    open_as(page, desk, "lin", "#runs")
    page.get_by_label("Caller").fill("ada")
    expect(page.locator("#runs")).not_to_have_attribute("aria-busy", "true")
    (row := row_of(page, run)).locator("summary").click()
    code, text = row.locator(".lines"), row.locator(".lines .token-string").first
    code.focus()
    text.select_text()
    top = text.bounding_box()["y"]

    arrived = [desk.run("2", "ada") for _ in range(3)]
    desk.post(f"/v1/approvals/{run['approval_id']}/deny", "lin")  # the open row changes too
    poll_now(page)
    expect(row_of(page, arrived[-1])).to_have_count(1)
    expect(row).to_contain_text("Denied by lin")
    expect(code).to_be_focused()
    assert page.evaluate("String(getSelection())") == '"PATCH"'
    assert text.bounding_box()["y"] == pytest.approx(top, abs=2)
