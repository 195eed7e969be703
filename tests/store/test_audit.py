import subprocess
import sys

import msgspec
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from specseek.errors import InputError, NotFoundError, UnavailableError
from specseek.runs import sweep
from specseek.settings import Config
from specseek.settings.execute import ExecuteSettings
from specseek.store import Database, Tokens, audit, call_counts, tables
from support.lab import AGENT, APPROVER, OPERATOR, SESSION_TOKEN, call

pytestmark = pytest.mark.anyio
on_both = pytest.mark.parametrize("database", ["sqlite", "postgres"], indirect=True)

NOTE = call("lab", "POST", "/notes", "{text: 'a\\0b'}")


def entries(executor, **wanted):
    with executor.database.transaction(write=False) as connection:
        return list(audit.export(connection, audit.AuditFilter(**wanted)))


@on_both
async def test_the_audit_has_who_what_the_decision_the_approver_and_the_outcome(bench):
    executor = bench.executor()
    code = f"""await {call("lab", "GET", "/blob?size=100000")};
        await {call("lab", "GET", "/nowhere")}.catch(() => {{}});
        (await {NOTE}).text // \0"""
    run = await executor.approve((await executor.execute(code, AGENT)).approval_id, APPROVER)
    read, refused, asked, approved, sending, write, ending = entries(executor, run_id=run.run_id)
    assert (read["caller"], read["decision"], read["status"]) == ("bot", "allow", 200) and len(str(read)) < 10_000
    assert (refused["outcome"], refused["error"]["code"]) == ("refused", "unknown_path")
    assert (asked["status"], approved["status"], approved["approver"]) == ("asked", "approved", "ann")
    assert (sending["event"], sending["outcome"], sending["request"]["body"]) == (
        "sending",
        "unknown",
        {"text": "a\0b"},
    )
    assert (write["decision"], write["approver"], write["status"]) == ("ask", "ann", 201)
    assert (ending["role"], ending["code"], ending["status"], ending["result"]) == ("agent", code, "ok", "a\0b")
    assert entries(executor, method="POST", last=1) == [write] and entries(executor, caller="ann") == []
    assert entries(executor, since=write["at"], until=ending["at"], apis=["lab"]) == [write]
    assert call_counts(bench.configure()) == {("lab", "GET", "/blob"): 1, ("lab", "POST", "/notes"): 1}


async def test_secrets_reach_their_caller_and_no_record(bench, home):
    secrets = ("correct-horse-7", "open sesame 42", SESSION_TOKEN)
    code = f"""const first = 'correct-horse-7', second = 'open sesame 42';
        const session = await {call("lab", "POST", "/sessions", "{user: 'u', password: first, phrase: second}")};
        console.log('got', session.access_token);
        await {call("lab", "POST", "/notes", "{text: session.access_token}")};
        return [first, second, session.access_token]"""
    run, seen = await bench.executor().execute(code, AGENT), []
    while run.approval_id:
        executor = bench.executor()
        seen += [await executor.history.show(run.run_id, OPERATOR), await executor.history.approvals(APPROVER)]
        seen.append(run := await executor.approve(run.approval_id, APPROVER))
    seen += [await executor.history.show(run.run_id, AGENT), entries(executor)]
    records = msgspec.json.encode(seen) + b"".join(file.read_bytes() for file in home.glob("specseek.db*"))
    assert [secret for secret in secrets if secret.encode() in records] == []
    assert (await executor.poll(run.run_id, AGENT)).result == list(secrets)


async def test_the_audit_keeps_little_of_an_answer_and_no_secret_that_the_script_took_from_it(bench):
    executor = bench.executor()
    bench.lab.documents["app"] = {"dsn": "postgres://app:s3cr3t-pw@db", "token": "s3cr3t-77", "rows": ["row"] * 900}
    bench.lab.documents["many"] = {"tokens": [f"s3cr3t-{n}-x" for n in range(999, 0, -1)]}
    scripts = [
        f"""const app = await {call("lab", "GET", "/documents/app")}; console.log(app.dsn.split(/[:@]/)[2]);
        await {call("lab", "GET", "/documents/${app.token}")}.catch(() => {{}}); app.dsn""",
        f"const {{tokens}} = await {call('lab', 'GET', '/documents/many')}; console.log(tokens[0]); tokens",
    ]
    for code in scripts:
        assert "s3cr3t" in str((await executor.execute(code, AGENT)).result)
    kept = entries(executor)
    assert "s3cr3t" not in str(kept) and len(str(kept[0]["response"])) < 1000
    assert kept[0]["response"]["start"]["dsn"] == "postgres://app:[redacted]@db"


TAMPERINGS = {
    "UPDATE audit SET record = replace(record, '201', '403') WHERE seq = 2": "Entry 2 was changed",
    "UPDATE audit SET caller = 'nobody' WHERE seq = 3": "Entry 3 was changed",
    "UPDATE audit SET at = at - 1 WHERE seq = 1": "Entry 1 was changed",
    "DELETE FROM audit WHERE seq = 2": "Entry 2 is missing",
    "DELETE FROM audit WHERE seq = 1": "Entry 1 is missing",
    "DELETE FROM audit WHERE seq = 3": "should not end",
    "DELETE FROM audit": "should not end",
    "DELETE FROM audit_head": "should not end",
}


@on_both
async def test_tampering_shows(bench):
    executor = bench.executor("allow")
    await executor.execute(NOTE, AGENT)
    with executor.database.transaction() as connection:
        sound = audit.verify(connection)
        assert (sound.intact, sound.entries) == (True, 3)
        for statement, problem in TAMPERINGS.items():
            attempt = connection.begin_nested()
            connection.exec_driver_sql(statement)
            assert problem in audit.verify(connection).problem
            attempt.rollback()
        connection.exec_driver_sql("DELETE FROM audit")
        connection.exec_driver_sql("UPDATE audit_head SET seq = 0, hash = ''")
        assert audit.verify(connection).intact and not audit.verify(connection, sound.head).intact


@on_both
async def test_old_records_expire_and_the_chain_still_holds(bench):
    forgetful = bench.executor(result_hours=1e-9, state_days=1e-9)
    run = await forgetful.execute("await state.set('a', 1)", AGENT, idempotency_key="k")
    await sweep(forgetful.database, ExecuteSettings())
    with pytest.raises(NotFoundError, match="no longer kept"):
        await forgetful.poll(run.run_id, AGENT)
    assert (await forgetful.history.show(run.run_id, AGENT)).result == "a"
    for _ in range(2):
        await sweep(forgetful.database, ExecuteSettings(audit_days=1e-9))
        assert await forgetful.history.runs(AGENT) == []
        assert (await forgetful.execute("state.get('a')", AGENT, idempotency_key="k")).result is None
        assert [entry["event"] for entry in entries(forgetful)] == ["expiry", "run"]
        with forgetful.database.transaction() as connection:
            assert audit.verify(connection).intact


def connect(database):
    with database.transaction(write=False):
        pass


@on_both
def test_the_migrations_give_the_current_schema_and_a_newer_one_is_refused(database):
    opened = Database(Config(database=database))
    with opened.transaction() as connection:
        context = MigrationContext.configure(connection)
        assert (compare_metadata(context, tables.metadata), context.get_current_revision()) == ([], tables.REVISION)
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    opened.close()
    with pytest.raises(UnavailableError, match="newer"):
        connect(Database(Config(database=database)))


def test_looking_creates_no_database_and_a_current_one_needs_no_alembic(home):
    assert call_counts(Config()) == {} and Tokens(Database(Config())).list() == [] and not list(home.iterdir())
    connect(Database(Config()))
    assert sys.platform == "win32" or (home / "specseek.db").stat().st_mode & 0o077 == 0
    probe = """import sys
from specseek.runs import RunResult
assert "sqlalchemy" not in sys.modules
from specseek.store import Database
from specseek.settings import Config
with Database(Config()).transaction():
    pass
assert "alembic" not in sys.modules"""
    subprocess.run([sys.executable, "-c", probe], check=True)


def test_an_unusable_database_is_named_without_its_password(home, cluster, monkeypatch):
    (home / "specseek.db").write_text("not a database, but long enough to have a header of one")
    with pytest.raises(UnavailableError, match=r"specseek\.db"):
        connect(Database(Config()))
    with pytest.raises(InputError):
        Database(Config(database="mysql://localhost/x"))
    with pytest.raises(InputError, match="%40"):
        Database(Config(database="postgresql://specseek:p@ss@127.0.0.1/x"))
    monkeypatch.setenv("SPECSEEK_DATABASE", f"postgres://specseek:hunter2@127.0.0.1:{cluster.port}/none")
    with pytest.raises(UnavailableError, match="none") as caught:
        connect(Database(Config()))
    assert "hunter2" not in str(caught.value)
