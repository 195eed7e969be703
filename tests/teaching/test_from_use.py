import json
import time
from contextlib import closing

import pytest

from specseek import cloudsim
from specseek.gateway import redacted_query
from specseek.index import Index
from specseek.labels import read_phrases, read_queries
from specseek.settings import Config, load_config
from specseek.store import Database, RequestRecord, audit, usage
from specseek.teaching import collected_queries
from support.llm import lines_with
from support.serving import make_tokens, serving

pytestmark = pytest.mark.usefixtures("cloud")
LIST, SCALE, RESTART, DATABASES = (
    ("cloudsim", "GET", "/applications"),
    ("cloudsim", "POST", "/applications/{id}/scale"),
    ("cloudsim", "POST", "/applications/{id}/restart"),
    ("cloudsim", "GET", "/databases"),
)
CREDENTIAL = "correct-horse-battery"


@pytest.fixture(scope="module")
def api_url():
    with cloudsim.running(cloudsim.create_app(deploy_seconds=0.05)) as url:
        yield url


@pytest.fixture
def configured(home, api_url, monkeypatch):
    def configure(more="[teaching]\nfrom_use = true"):
        monkeypatch.setenv("OTHER_KEY", CREDENTIAL)
        apis = f'[apis.cloudsim]\nbase_url = "{api_url}"\nwrites = "ask"\n[apis.other]\nauth = {{ env = "OTHER_KEY" }}'
        (home / "specseek.toml").write_text(f"{apis}\n{more}")
        return load_config()

    return configure


def request(method, path, body=None):
    options = {"method": method, "path": path} | ({"body": body} if body else {})
    return f"await cloudsim.request({json.dumps(options)}).catch(() => null)"


def stored(config):
    with closing(Database(config)) as database, database.transaction() as connection:
        return usage.searches(connection, 0)


def play(config, *events):
    """An event is (seconds, caller, query, hits) for a search, or (seconds, caller, operation) for a call."""
    start = time.time() - 86_400
    with closing(Database(config)) as database, database.transaction() as connection:
        for seconds, caller, what, *hits in events:
            if hits:
                usage.add_searches(
                    connection, [usage.StoredSearch(caller, what, (), (), tuple(hits[0]), start + seconds)]
                )
            else:
                record = RequestRecord(1, *what, "answered", write=what[1] != "GET", status=200)
                audit.append(
                    connection, [audit.AuditEntry("request", "run_1", caller, record, *what, True, start + seconds)]
                )


def labels(config):
    found = collected_queries(config, Index.open())
    return {query.query: (label.api, label.method, label.path) for query in found for label in query.needs[0]}


def test_a_search_and_a_call_on_another_replica_make_a_label(configured, cloud, command, home, tmp_path):
    config = configured()
    tokens = make_tokens(config, bot="agent", other="agent", lin="approver")
    with serving(config, cloud, tokens=tokens) as one, serving(config, cloud, tokens=tokens) as two:
        query = f"scale the application of ann@example.com with {CREDENTIAL}"
        before = one.routes(query, "bot", guesses=["Scale an application"], apis=["cloudsim"])
        run = two.post("/v1/execute", "bot", code=request("POST", "/applications/app-2/scale", {"replicas": 2})).json()
        one.routes("list databases", "bot")
        one.routes("show one application", "other")
        two.post("/v1/execute", "other", code=request("GET", "/applications/none"))
        two.post(f"/v1/approvals/{run['approval_id']}/approve", "lin")
        one.routes("without a token")
        one.post("/v1/search/preview", "lin", query="in the console")
        assert one.routes(query, "lin", guesses=["Scale an application"], apis=["cloudsim"], offset=0) == before
    assert len(stored(config)) == 4 and not (home / "phrases.toml").exists()
    assert not any(text in repr(stored(config)) for text in (CREDENTIAL, "ann@"))

    [line] = map(json.loads, command("queries", "export").out.splitlines())
    assert line | {"id": "", "query": line["query"].partition(" with")[0]} == {
        "id": "",
        "kind": "use",
        "query": "scale the application of [redacted]",
        "guesses": ["Scale an application"],
        "scope": ["cloudsim"],
        "needs": [[dict(zip(("api", "method", "path"), SCALE, strict=True))]],
        "author": "use",
    }
    for _ in range(2):
        command("queries", "export", "--out", "use.jsonl")
    assert len(read_queries(tmp_path / "use.jsonl")) == 1
    assert command("eval", "use.jsonl", "--json").json["authors"] == {"use": 1}
    assert command("queries", "export", "--since", "0s").out == ""


def test_nothing_is_stored_by_default(configured, cloud, command):
    config = configured("")
    with serving(config, cloud, tokens=make_tokens(config, bot="agent")) as site:
        site.routes("list databases", "bot")
        site.post("/v1/execute", "bot", code=request("GET", "/databases"))
    command("search", "list databases")
    done = command("queries", "export")
    assert (stored(config), done.out) == ([], "") and "from_use = true" in done.err


def test_the_command_line_is_use_too(configured, command, tmp_path):
    config = configured()
    command("search", "list databases")
    (tmp_path / "script.js").write_text(request("GET", "/databases"))
    command("execute", "script.js")
    assert labels(config) == {"list databases": DATABASES}


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ([(0, "a", "q", [RESTART, LIST, SCALE]), (5, "a", LIST), (9, "a", SCALE)], {"q": SCALE}),
        ([(0, "a", "q", [LIST, SCALE]), (5, "a", LIST), (9, "a", SCALE)], {"q": LIST}),
        ([(0, "a", "q", [LIST]), (5, "a", SCALE)], {"q": SCALE}),
        ([(0, "a", "miss", [LIST]), (9, "a", "again", [SCALE]), (15, "a", SCALE)], {"miss": SCALE, "again": SCALE}),
        ([(0, "a", "long ago", [LIST]), (500, "a", "q", [SCALE]), (505, "a", SCALE)], {"q": SCALE}),
        (
            [(0, "a", "p", [DATABASES, SCALE]), (1, "a", "q", [LIST, SCALE]), (5, "a", LIST), (6, "a", DATABASES)],
            {"p": DATABASES, "q": LIST},
        ),
        ([(0, "a", "q", [SCALE]), (5, "b", SCALE)], {}),
        ([(0, "a", "q", [SCALE]), (901, "a", SCALE)], {}),
        ([(0, "a", SCALE), (5, "a", "q", [SCALE])], {}),
        ([(0, "a", "q", [SCALE]), (5, "a", ("cloudsim", "GET", "/gone"))], {}),
        (
            [
                event
                for who, op in zip("abc", (LIST, SCALE, SCALE), strict=True)
                for event in [(0, who, "q", [op]), (5, who, op)]
            ],
            {"q": SCALE},
        ),
    ],
    ids=["look-up", "first hit", "unlisted", "reworded", "unrelated", "two", "other", "late", "early", "gone", "most"],
)
def test_which_call_labels_a_search(events, expected):
    play(config := load_config(), *events)
    assert labels(config) == expected


@pytest.mark.parametrize("database", ["sqlite", "postgres"], indirect=True)
def test_old_searches_go_and_marks_stay(database, monkeypatch):
    config = Config(database=database)
    play(config, *((n, "a", f"q{n}", [LIST]) for n in range(4)), (9, "a", LIST))
    monkeypatch.setattr(usage, "MOST_SEARCHES", 3)
    with closing(Database(config)) as opened, opened.transaction() as connection:
        for _ in range(2):
            usage.set_mark(connection, usage.Mark("lin", "q3", (), SCALE), is_right=True)
        usage.expire(connection, 0)
    assert labels(config) == {"q1": LIST, "q2": LIST, "q3": SCALE}
    with closing(Database(config)) as opened, opened.transaction() as connection:
        usage.expire(connection, time.time())
    assert (stored(config), labels(config)) == ([], {"q3": SCALE})


def test_phrases_from_misses_wait_until_they_are_accepted(llm, command, home):
    play(
        load_config(),
        *[(0, "a", "list databases", [DATABASES]), (1, "a", DATABASES)],
        *[(0, "b", "which databases does team 7 have", [DATABASES]), (1, "b", RESTART)],
        *[(0, "c", "list the databases", [DATABASES]), (1, "c", SCALE)],
    )
    llm.answer = json.dumps({" ".join(RESTART[1:]): ["which databases"], " ".join(SCALE[1:]): []})

    def first():
        return command("search", "which databases does team 7 have", "--json").json["results"][0]["path"]

    assert command("enrich", "--from-use").status == 0
    assert [line["searches"] for line in lines_with(llm.seen[0].prompt, "operation")] == [
        ["which databases does team 7 have"],
        ["list the databases"],
    ]
    assert first() == DATABASES[2] and not (home / "phrases.toml").exists()
    assert command("enrich", "--from-use", "--json").json["up_to_date"] == 2
    assert [command("enrich", "--accept", "--json").json["phrases"] for _ in range(2)] == [1, 0]
    assert read_phrases(home / "phrases.toml")["cloudsim"].operations == {" ".join(RESTART[1:]): ["which databases"]}
    assert first() == RESTART[2] and len(llm.seen) == 1


@pytest.mark.parametrize(
    ("query", "secret"),
    [
        ("set bob's password to swordfish please", "swordfish"),
        ("change the password of user bob to swordfish", "swordfish"),
        ("log in with password hunter2", "hunter2"),
        ("store the secret 'open sesame' in the vault", "sesame"),
        ("把密码改成abcdef", "abcdef"),
        ("给13812345678发短信", "13812345678"),
        ("给ann@example.com发邮件", "example"),
        ("charge 4242 4242 4242 4242", "4242"),
        ("text +1 (415) 555-0100", "555"),
        ("block 203.0.113.9.", "113"),
        ("look up AKIAIOSFODNN7EXAMPLE0", "AKIA"),
        ("curl -H 'Authorization: Bearer abcdefgh' /v1/pets", "abcdefgh"),
        ("connect to postgres://ann:letmein@db/x", "letmein"),
    ],
)
def test_a_stored_query_loses_secrets_and_personal_data(query, secret):
    assert secret not in redacted_query(query) and redacted_query(query)[:1] == query[:1]


@pytest.mark.parametrize(
    "query",
    [
        "reset a user's password",
        "change the password to a new one",
        "add a secret to the repository's environment",
        "scale app-2 to 5 replicas on 2027-01-31 10:00",
        "GET /v2/kubernetes/clusters/{cluster_id}/node_pools",
        "重置用户的密码",
    ],
)
def test_an_ordinary_query_stays_as_it_is(query):
    assert redacted_query(query) == query
