"""The console, in Chromium."""

import pytest
from playwright.sync_api import expect

from specseek.index import Index
from specseek.teaching import collected_queries
from support.serving import make_tokens, serving, write_config

SCALE = "/applications/{id}/scale"


def sign_in(page, site, who, view):
    page.goto(f"{site.url}/#{view}")
    page.locator("#identity").click()
    page.get_by_role("textbox", name="Token").fill(site.tokens[who])
    page.keyboard.press("Enter")
    expect(page.locator("#identity")).to_have_text(who)


def test_search_by_keyboard(page, site):
    page.goto(site.url)
    expect(page.locator("#overview")).to_contain_text("payroll")
    page.keyboard.type("scale an application")
    preview = site.post("/v1/search/preview", query="scale an application").json()
    expect(page.locator("#agent-text")).to_have_js_property("textContent", preview["text"])
    expect(page.locator("#tokens")).to_have_text(f"{preview['tokens']:,} tokens")
    first, hit = page.locator(".hit").first, preview["answer"]["results"][0]
    expect(first).to_contain_text(SCALE)

    for key in ("ArrowDown", "ArrowRight", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(first.locator(".copy")).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == hit["example"]
    first.get_by_role("tab", name="curl").click()
    expect(first.locator("pre")).to_contain_text("curl")
    first.get_by_role("tab", name="Why").click()
    expect(first.locator(".track")).to_have_count(len(hit["why"]))
    page.keyboard.press("/")
    expect(page.locator("#query")).to_be_focused()


def test_the_filter_is_kept_in_the_address(page, site):
    page.goto(f"{site.url}/?q=list")
    expect(page.locator(".hit")).to_have_count(5)
    expect(page.locator("#overview")).to_contain_text("payroll")
    page.get_by_role("combobox").fill("payr")
    page.keyboard.press("Enter")
    expect(page.locator(".hit")).to_have_count(2)
    page.reload()
    expect(page.locator(".hit")).to_have_count(2)
    page.get_by_role("button", name="Remove payroll").click()
    expect(page.locator(".hit")).to_have_count(5)


def test_a_rule_that_matches_nothing_is_shown_as_text(page, index, tmp_path):
    config = write_config(tmp_path, '[[rules]]\neffect = "deny"\ntag = "<script>billing</script>"')
    with serving(config, index) as site:
        page.goto(site.url)
        expect(page.locator("#config-warnings")).to_contain_text("'<script>billing</script>' of rule 1 matches nothing")


def test_the_filter_among_thousands_and_a_stale_one(page, site):
    apis = [{"name": f"api-{n}", "title": "", "operations": n, "indexed_at": 0, "stale": ""} for n in range(2639)]
    apis[263]["stale"] = "api-263 may be out of date."
    page.route("**/v1/apis", lambda route: route.fulfill(json={"apis": apis}))
    page.goto(site.url)
    expect(page.locator("#stale")).to_contain_text("api-263 may be out of date.")
    page.get_by_role("combobox").click()
    expect(page.get_by_role("option")).to_have_count(40)
    page.keyboard.type("api-263")
    expect(page.get_by_role("option").first).to_have_text("api-263stale263")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_hostile_text_stays_text_on_a_narrow_screen(page, site, scheme):
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(f"{site.url}/?q=zebras")
    expect(page.locator(".hit").first).to_contain_text("<img src=x")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    red = page.evaluate("parseInt(getComputedStyle(document.body).backgroundColor.slice(4))")
    assert (red < 50) == (scheme == "dark")


def test_it_asks_for_a_token_where_one_is_needed(page, team):
    page.goto(team.url)
    field = page.get_by_role("textbox", name="Token")
    field.fill("wrong")
    field.press("Enter")
    expect(page.locator("#sign-in-notice")).to_contain_text("unknown or revoked")
    field.fill(team.tokens["ops"])
    field.press("Enter")
    expect(page.locator("#overview")).to_contain_text("1 API,")


def test_a_write_that_the_api_refuses_shows_on_the_card_and_in_the_history(page, site):
    scale = '{method: "POST", path: "/applications/none/scale", body: {replicas: 2}}'
    run = site.post("/v1/execute", "bot", code=f"await cloudsim.request({scale}).catch(() => {{}}); 1").json()
    sign_in(page, site, "lin", "approvals")
    card = page.locator(".approval", has_text="/applications/none/scale")
    card.get_by_role("button", name="Approve").click()
    expect(card).to_contain_text("The API refused 1 of 1 write (404)")
    page.get_by_role("link", name="Runs").click()
    expect(page.locator(".run", has_text=run["run_id"]).locator(".pill").first).to_have_text("writes failed")


def test_approve_deny_and_history(page, site, writes):
    change = '{method: "PATCH", path: "/applications/app-1", body: {description: "<img src=x>"}}'
    changing = site.post("/v1/execute", "bot", code=f"return cloudsim.request({change}) // \u202e").json()
    site.post("/v1/execute", "bot", code='await cloudsim.request({method: "DELETE", path: "/applications/app-3"})')
    sign_in(page, site, "lin", "approvals")

    card = page.locator(".approval", has_text="PATCH")
    expect(card.locator(".diff .green")).to_contain_text("<img src=x>")
    expect(card).to_contain_text("// \\u{202e}")
    assert not writes()
    card.get_by_role("button", name="Approve").click()
    expect(card).to_contain_text("The run finished.")

    card = page.locator(".approval.destructive")
    card.get_by_role("button", name="Deny").click()
    expect(card).to_contain_text("Denied")
    assert writes() == [("PATCH", "/applications/app-1")]

    page.get_by_role("link", name="Runs").click()
    row = page.locator(".run", has_text=changing["run_id"])
    row.locator("summary").first.click()
    expect(row).to_contain_text("decided by lin")


def test_an_approver_marks_the_right_operation(page, index, tmp_path):
    config = write_config(tmp_path)
    with serving(config, index, tokens=make_tokens(config, lin="approver")) as site:
        page.goto(f"{site.url}/?q=list databases")
        expect(page.locator(".hit")).to_have_count(5)
        expect(page.get_by_role("button", name="This is right")).to_have_count(0)
        sign_in(page, site, "lin", "search")
        box, dialog = page.locator("#query"), page.locator("#marking")
        box.fill("list databases")
        expect(page.locator(".hit").first).to_contain_text("/databases")
        page.locator(".hit").first.get_by_role("tab", name="Why").click()
        expect(page.locator(".why")).to_contain_text("close in meaning")
        box.fill(f"POST {SCALE}")
        page.locator(".hit:first-child", has_text=SCALE).get_by_role("button", name="This is right").click()
        dialog.get_by_role("button", name="list databases").click()
        dialog.get_by_role("button", name="Add to the query set").click()
        expect(dialog).to_contain_text("Added.")
        [query] = collected_queries(config, Index.open(index))
        assert (query.query, query.needs[0][0].path) == ("list databases", SCALE)

        dialog.get_by_role("button", name="Teach as a phrase").click()
        expect(dialog).to_contain_text("Taught.")
        assert site.routes("list databases")[0].endswith(SCALE)
        dialog.get_by_role("button", name="Undo").click()
        expect(dialog).to_contain_text("Undone.")
        assert site.routes("list databases")[0].endswith("/databases")
