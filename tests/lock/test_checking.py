import json
import os
import re
import shutil
import subprocess
import sys
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import pytest
import yaml

from specseek.errors import InputError
from support import ROOT, require, run_cli
from support.diffs import answering
from support.locks import INTEGER, STRING, check, lock, locked_files, save, shop, specseek, verdict
from support.spec_files import file_server, write_files


def changes(*words):
    return [(each["level"], each["id"]) for each in check(*words)["apis"][0]["diff"]["changes"]]


def locked_days_ago(days):
    moment = (datetime.now(UTC) - timedelta(days)).isoformat()
    Path("api-lock/specseek-dates.json").write_text(json.dumps({"format": 1, "locked_at": {"shop": moment}}))


@pytest.fixture
def site():
    with file_server() as server:
        server.files["/api.json"] = shop()
        lock(f"shop={server.url}/api.json")
        server.seen.clear()
        yield server


def test_the_real_command_needs_no_index_and_no_model_and_writes_nothing(spec, home):
    del spec["paths"]["/users"]
    save(spec)
    before = locked_files()
    result = run_cli("check", "--lock", "api-lock", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert (result.returncode, locked_files(), list(home.iterdir())) == (1, before, [])
    assert "breaking  GET /users: removed" in result.stdout
    assert "specseek.lock" in result.stderr
    assert not any(library in result.stderr for library in ("numpy", "onnxruntime", "sqlalchemy", "httpx2"))


@pytest.mark.parametrize(
    ("edit", "worst"),
    [
        (lambda spec: spec["components"]["schemas"]["Order"].update(description="One order"), "any"),
        (lambda spec: spec["paths"].update({"/carts": {"get": {}}}), "info"),
        (lambda spec: spec["components"]["schemas"]["Order"]["properties"].pop("total"), "warning"),
        (lambda spec: spec["servers"][0].update(url="https://shop.example/v2"), "breaking"),
    ],
)
def test_the_gate_fails_from_the_level_that_it_is_given(spec, edit, worst):
    edit(spec)
    save(spec)
    levels = ["any", "info", "warning", "breaking", "never"]
    assert [level for level in levels if not check("--fail-on", level)["ok"]] == levels[: levels.index(worst) + 1]
    assert verdict() == (False, "changed")
    assert verdict("--fail-on", "info", "--ignore", "*") == (True, "changed")
    lock()
    assert verdict() == (True, "unchanged")


def test_each_file_of_a_spec_counts_also_one_that_comes_or_goes(checkout):
    write_files(checkout, {"a.json": INTEGER})
    save(shop() | {"paths": {f"/{name}": {"get": answering({"$ref": f"../{name}.json"})} for name in "ab"}})
    lock("shop=specs/shop.json")
    assert verdict() == (True, "unchanged")
    write_files(checkout, {"b.json": STRING})
    assert ("info", "type-narrowed") in changes()
    lock()
    write_files(checkout, {"a.json": STRING})
    assert changes() == [("breaking", "type-changed")]
    Path("a.json").unlink()
    assert ("breaking", "ref-unresolved") in changes()
    Path("specs/shop.json").unlink()
    assert verdict("--fail-on", "never") == (False, "unreachable")


def test_a_file_that_the_spec_may_not_read_never_passes_for_unchanged(checkout):
    write_files(checkout.parent, {"outside/a.json": INTEGER})
    save(shop() | {"paths": {"/a": {"get": answering({"$ref": "../../outside/a.json"})}}})
    assert "--allow-refs" in lock("shop=specs/shop.json").stderr
    assert not check()["ok"] and check("--ignore", "ref-unresolved")["ok"]
    lock("shop", "--allow-refs", "../outside")
    assert verdict() == (True, "unchanged")
    write_files(checkout.parent, {"outside/a.json": STRING})
    assert changes() == [("breaking", "type-changed")]


def test_a_url_is_fetched_and_never_passes_while_it_is_down(site):
    assert verdict() == (True, "unchanged") and len(site.seen) == 1
    del site.files["/api.json"]["paths"]["/users"]
    assert changes() == [("breaking", "operation-removed")]
    site.files["/api.json"] = (503, {}, b"")
    assert verdict("--fail-on", "never", "--max-age", "30d") == (False, "unreachable")


def test_a_local_spec_with_a_remote_part(site):
    site.files["/id.json"] = INTEGER
    save(shop() | {"paths": {"/a": {"get": answering({"$ref": f"{site.url}/id.json"})}}})
    lock("shop=specs/shop.json", "--allow-refs", site.url)
    assert verdict() == (True, "unchanged")
    site.files["/id.json"] = STRING
    assert changes() == [("breaking", "type-changed")]
    site.seen.clear()
    assert verdict("--offline", "--max-age", "1d") == (True, "recent")
    Path("specs/shop.json").write_text(Path("specs/shop.json").read_text().replace('"/a"', '"/b"'))
    assert not check("--offline", "--max-age", "1d", "--fail-on", "never")["ok"] and site.seen == []


def test_offline_a_url_is_judged_by_its_age(site):
    locked_days_ago(10)
    assert verdict("--offline") == (False, "unchecked")
    assert [verdict("--offline", "--max-age", age) for age in ("2w", "11", "9d", "200h")] == [
        *[(True, "recent")] * 2,
        *[(False, "outdated")] * 2,
    ]
    locked_days_ago(-10)
    assert verdict("--offline", "--max-age", "30d") == (False, "unchecked")
    Path("api-lock/specseek-dates.json").unlink()
    assert verdict("--offline", "--max-age", "30d", "--fail-on", "never") == (False, "unchecked")
    assert site.seen == []
    locked_days_ago(10)
    before = locked_files(dates=False)
    lock()
    assert verdict("--offline", "--max-age", "1h") == (True, "recent") and locked_files(dates=False) == before


def test_offline_a_sunset_that_has_come_since_the_lock_outdates_it(site):
    site.files["/api.json"]["paths"]["/users"]["get"] |= {
        "deprecated": True,
        "x-sunset": str(date.today() - timedelta(5)),
    }
    lock()
    (api,) = check("--offline", "--max-age", "30d")["apis"]
    assert (api["state"], api["sunsets"][0]["operation"], api["sunsets"][0]["days_left"]) == (
        "recent",
        "GET /users",
        -5,
    )
    locked_days_ago(10)
    assert verdict("--offline", "--max-age", "30d") == (False, "outdated")


def test_overlays_are_locked_with_the_spec(checkout):
    def overlay(kind):
        action = {"target": "$.components.schemas.Order.properties.id", "update": {"type": kind}}
        write_files(checkout, {"mend.json": {"overlay": "1.0.0", "actions": [action]}})

    overlay("integer")
    save(shop())
    Path("specseek.toml").write_text('[apis.shop]\nspec = "specs/shop.json"\noverlays = ["mend.json"]')
    lock("--config", "specseek.toml")
    before = locked_files()
    assert verdict() == verdict("--config", "specseek.toml") == (True, "unchanged")
    lock()
    lock("shop=specs/shop.json")
    assert locked_files() == before
    overlay("boolean")
    assert check()["apis"][0]["diff"]["changes"][0]["message"] == "type changed from integer to boolean"
    overlay("integer")
    save(shop() | {"components": {"schemas": {"Order": {"type": "object"}}}})
    assert "changes nothing" in check()["notes"][0]
    save(shop())
    Path("specseek.toml").write_text('[apis.shop]\nspec = "specs/shop.json"')
    assert changes("--config", "specseek.toml") == [("breaking", "type-changed")]


def test_a_config_that_names_another_source_fails_unless_it_is_the_personal_one(spec, home, checkout):
    save(spec, "specs/v2.json")
    Path("specseek.toml").write_text(f"apis.shop.spec = '{checkout}/specs/v2.json'\napis.more.spec = 'more.json'")
    report = check("--config", "specseek.toml")
    assert "another source" in report["failures"][0] and report["notes"] == [
        "more is in the config but not in the lock."
    ]
    shutil.copy("specseek.toml", home)
    assert check()["ok"]
    lock("shop", "--config", "specseek.toml")
    assert check("--config", "specseek.toml")["apis"][0]["source"] == "specs/v2.json"


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("check --max-age 3d", "--max-age needs --lock"),
        ("check --lock api-lock --min-score 0", "--min-score needs an index"),
        ("check --lock api-lock --max-age soon", "is not a valid age"),
        ("check --lock api-lock --ignore type-chnged", "type-changed"),
        ("check --lock api-lock --only-used", "found no script"),
        ("check --lock api-lock --report a.html", ".md or a .json"),
        ("index --lock api-lock specs/shop.json", "SOURCE cannot be used with --lock"),
    ],
)
def test_an_option_that_would_do_nothing_is_refused(spec, words, cause):
    with pytest.raises(InputError, match=cause):
        specseek(*words.split())


def test_the_pre_commit_hook_fails_until_the_lock_is_renewed(spec):
    hooks = {hook["id"]: hook for hook in yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())}
    words = [*hooks["specseek-lock"]["entry"].split()[1:], *hooks["specseek-lock"]["args"]]
    save(spec | {"paths": {}})
    assert specseek(*words).exit_code == 1
    lock()
    assert specseek(*words).exit_code == 0


def annotated(*words):
    """Each annotation's command, its rule, and the text of the line that it is on."""
    found = re.findall(
        r"^::(\w+) file=(.*),line=(\d+),title=\w+%3A ([\w-]+)", specseek(*words, "--format", "github").stdout, re.M
    )
    return {
        rule: (command, file, Path(file).read_text().split("\n")[int(line) - 1].strip())
        for command, file, line, rule in found
    }


def test_annotations_are_on_the_line_that_changed_in_whichever_file(checkout):
    document = shop()
    order = document["components"]["schemas"].pop("Order")
    document["components"]["schemas"]["Order"] = {"$ref": "order.yaml"}

    def write(folder):
        write_files(checkout / folder, {"shop.yaml": yaml.safe_dump(document), "order.yaml": yaml.safe_dump(order)})

    write("specs"), write("old")
    lock("shop=specs/shop.yaml")
    order["properties"]["total"] = {"type": "string"}
    document["paths"]["/orders"]["get"]["parameters"][0]["required"] = True
    document["paths"]["/users"]["get"]["responses"]["200"]["content"]["application/json"]["schema"]["properties"][
        "age"
    ] = {}
    del document["paths"]["/orders/{id}"]["delete"]
    write("specs")
    assert (
        annotated("check", "--lock", "api-lock")
        == annotated("diff", "old/shop.yaml", "specs/shop.yaml")
        == {
            "type-changed": ("error", "specs/order.yaml", "total:"),
            "parameter-became-required": ("error", "specs/shop.yaml", "- in: query"),
            "optional-property-added": ("notice", "specs/shop.yaml", "age: {}"),
            "operation-removed": ("error", "specs/shop.yaml", "/orders/{id}:"),
        }
    )


def test_a_urls_change_is_annotated_in_the_lock_and_its_text_stays_text(site):
    odd = "/a\n::error::100% `@all` <b>"
    site.files["/api.json"]["paths"][odd] = {"get": {}}
    del site.files["/api.json"]["paths"]["/users"]
    words = ("check", "--lock", "api-lock")
    assert annotated(*words)["operation-removed"] == ("error", "api-lock/shop.lock.json", '"GET /users": {')
    lines = specseek(*words, "--format", "github", "--report", "pr.md").stdout.splitlines()
    assert [line[:8] for line in lines if line.lstrip().startswith("::")] == ["::error ", "::notice"]
    assert "100%25" in lines[1]
    text = Path("pr.md").read_text()
    assert "1 of 1 APIs changed since the lock: 1 breaking, 0 warning, 1 info." in text
    assert text.index("### Breaking in `shop`") < text.index("`` GET /a ::error::100% `@all` <b> ``")


def test_the_documented_scheduled_job_turns_a_vendors_change_into_a_pull_request(site, checkout, tmp_path):
    require(shutil.which("git") and shutil.which("bash"), "needs git and bash")
    (job,) = [
        block for block in re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/ci.md").read_text(), re.S) if "cron" in block
    ]
    script = yaml.safe_load(job)["jobs"]["renew"]["steps"][-1]["run"]
    write_files(checkout, {"specseek.toml": "", "scripts/users.js": "shop.request({path: '/users'})"})
    setup = """git init -q; git init -q --bare ../remote; git remote add origin ../remote; git add .
        git -c user.name=t -c user.email=t@example.test commit -qm one
        gh() { [ "$2" = list ] || { echo "gh $2"; cat "${@: -1}"; } }"""
    del site.files["/api.json"]["paths"]["/users"]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "RUNNER_TEMP": str(tmp_path), "GIT_CONFIG_GLOBAL": os.devnull}
    done = subprocess.run(["bash", "-ec", f"{setup}\n{script}"], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "**breaking** `scripts/users.js:1`" in done.stdout.partition("gh create\n## API changes")[2]
    assert verdict() == (True, "unchanged")
