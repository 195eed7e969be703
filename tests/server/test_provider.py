"""A service with `[server.oidc]`, while its provider changes its keys and goes down."""

import asyncio
import json
import time

import pytest

from specseek.errors import SpecseekError
from specseek.server import provider as provider_module
from specseek.server.authentication import Authentication
from specseek.server.clients import client_setups
from specseek.store import Database, audit
from support.providers import AUDIENCE, SigningKey, made_up_provider, oidc_table
from support.serving import eventually, make_tokens, serving, write_config

METADATA = "https://seek.example.test/.well-known/oauth-protected-resource/mcp"


@pytest.fixture(scope="module")
def company(tmp_path_factory, index, cloud):
    with made_up_provider() as provider, pytest.MonkeyPatch.context() as patch:
        patch.setattr(provider_module, "PAUSE_SECONDS", 0.05)
        text = f'{oidc_table(provider.issuer)}[apis.cloudsim]\nbase_url = "{cloud.url}"\nwrites = "ask"'
        config = write_config(tmp_path_factory.mktemp("company"), text)
        with serving(config, index, tokens=make_tokens(config, bot="agent")) as site:
            site.provider = provider
            yield site


def me(site, token):
    return site.http.get("/v1/me", headers={"Authorization": f"Bearer {token}"})


def test_a_client_is_told_where_to_sign_in(company):
    for path in ("/mcp", "/sse", "/v1/apis", "/metrics"):  # on loopback too
        challenge = company.get(path).headers["WWW-Authenticate"]
        assert challenge == f'Bearer realm="specseek", resource_metadata="{METADATA}", scope="openid"'
    for path in ("/mcp", ""):
        headers = {"Host": "seek.example.test"}
        metadata = company.http.get(f"/.well-known/oauth-protected-resource{path}", headers=headers).json()
        assert (metadata["resource"], metadata["authorization_servers"]) == (AUDIENCE, [company.provider.issuer])
    assert company.get("/sign-in").json() == {"issuer": None}
    assert company.post("/sign-in/begin").json()["error"]["code"] == "no_provider"


def test_what_a_refused_token_is_told(company):
    provider = company.provider
    for token, code in [
        (provider.token(aud="other"), "token_invalid"),
        (provider.token(iss="https://other.example.test"), "token_invalid"),
        (SigningKey("unknown").sign(provider.claims()), "token_invalid"),
        (provider.token(exp=int(time.time())), "token_expired"),
    ]:
        response = me(company, token)
        assert (response.status_code, response.json()["error"]["code"]) == (401, code)
        assert f'error="invalid_token", resource_metadata="{METADATA}"' in response.headers["WWW-Authenticate"]
    response = me(company, provider.token(groups=["visitors"]))
    assert (response.status_code, response.json()["error"]["code"]) == (403, "no_role")
    assert company.get("/v1/me", access_token=provider.token()).status_code == 401


def test_the_audit_names_the_person_and_the_api_never_gets_their_token(company, cloud, scale, writes):
    provider = company.provider
    namesake = provider.token(sub="another")
    company.tokens |= {"ada": provider.token(), "lin": provider.token("lin", groups=["sre"]), "namesake": namesake}
    run = company.post("/v1/execute", "ada", code=scale(4)).json()
    assert company.get(f"/v1/runs/{run['run_id']}", "namesake").status_code == 404
    assert company.post(f"/v1/approvals/{run['approval_id']}/approve", "ada").status_code == 403
    assert company.post(f"/v1/approvals/{run['approval_id']}/approve", "lin").json()["status"] == "ok"
    assert len(writes()) == 1 and not any("authorization" in request.headers for request in cloud.requests)

    company.tokens["renamed"] = provider.token(email="lovelace@example.test")
    assert company.get(f"/v1/runs/{run['run_id']}", "renamed").json()["status"] == "ok"
    with Database(company.service.config).transaction(write=False) as connection:
        entries = list(audit.export(connection, audit.AuditFilter(run["run_id"])))
    assert {entry["caller"] for entry in entries} == {"ada@example.test"}
    [approved] = [entry for entry in entries if entry.get("status") == "approved"]
    assert (approved["approver"], approved["approver_subject"]) == ("lin@example.test", "id-lin")
    assert (entries[-1]["issuer"], entries[-1]["subject"]) == (provider.issuer, "id-ada")
    assert company.tokens["ada"] not in json.dumps(entries)


def test_a_new_key_works_at_once_and_a_withdrawn_one_stops(company, monkeypatch):
    provider = company.provider
    old = provider.token()
    assert me(company, old).is_success
    provider.keys.append(SigningKey("second"))
    assert me(company, provider.token()).is_success and me(company, old).is_success
    del provider.keys[0]
    monkeypatch.setattr(provider_module, "REFRESH_SECONDS", 0.1)
    eventually(lambda: me(company, old).status_code == 401)


def test_with_the_provider_down_known_keys_still_work(company):
    provider = company.provider
    assert me(company, provider.token()).is_success
    provider.is_up, new = False, SigningKey("third")
    response = me(company, new.sign(provider.claims()))
    assert (response.status_code, response.json()["error"]["code"]) == (503, "provider_unavailable")
    company.tokens["wei"] = provider.token("wei")
    assert company.routes("scale an application", "wei") and company.routes("scale an application", "bot")
    assert company.metric("specseek_provider_up", "wei") == 0
    provider.is_up, provider.keys = True, [new]
    assert me(company, provider.token()).is_success and company.metric("specseek_provider_up", "bot") == 1


async def code_of(authentication, token):
    try:
        return (await authentication.identify(f"Bearer {token}")).role
    except SpecseekError as error:
        return error.code


@pytest.mark.anyio
async def test_a_flood_of_unknown_keys_is_few_fetches_and_a_provider_that_is_gone_loses_no_key(tmp_path, monkeypatch):
    monkeypatch.setattr(provider_module, "PAUSE_SECONDS", 0.05)
    with made_up_provider() as provider:
        authentication = Authentication(write_config(tmp_path, oidc_table(provider.issuer)), "192.0.2.1")
        authentication.check_may_listen()  # with no token of its own
        forged = [SigningKey(str(number)).sign(provider.claims()) for number in range(50)]
        assert set(await asyncio.gather(*(code_of(authentication, token) for token in forged))) == {"token_invalid"}
        assert provider.fetches <= 2
    assert await code_of(authentication, forged[0]) == "provider_unavailable"
    authentication.follow(write_config(tmp_path, oidc_table(provider.issuer).replace('"agent"', '"approver"')))
    assert await code_of(authentication, provider.token()) == "approver"


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("metadata", "why"),
    [({"issuer": "https://other.example.test"}, "names the issuer"), ({"jwks_uri": "ftp://127.0.0.1/keys"}, "https")],
)
async def test_metadata_that_cannot_be_trusted(tmp_path, metadata, why):
    with made_up_provider() as provider:
        provider.metadata = metadata
        authentication = Authentication(write_config(tmp_path, oidc_table(provider.issuer)), "127.0.0.1")
        assert await code_of(authentication, provider.token()) == "provider_unavailable"
        assert why in authentication.provider.error.reason and provider.fetches == 0


@pytest.mark.parametrize(
    ("server", "audience", "resource", "metadata"),
    [
        ("", "https://a.test/", "https://a.test/", "https://a.test/.well-known/oauth-protected-resource"),
        ('url = "https://a.test/seek/"', "api://x", "https://a.test/seek/mcp", "https://a.test/seek/.well-known/"),
        ('allowed_hosts = ["b.test"]', "4f1c", "https://b.test/mcp", "https://b.test/.well-known/"),
    ],
)
def test_the_resource_is_the_services_address(tmp_path, index, server, audience, resource, metadata):
    with made_up_provider() as provider:
        config = write_config(tmp_path, f"[server]\nexecute = false\n{server}\n{oidc_table(provider.issuer, audience)}")
        with serving(config, index, ready=False) as site:
            assert site.get("/.well-known/oauth-protected-resource").json()["resource"] == resource
            assert f'resource_metadata="{metadata}' in site.get("/mcp").headers["WWW-Authenticate"]
            assert me(site, provider.token(aud=audience)).is_success


def test_a_clients_entry_has_no_header_that_would_keep_it_from_signing_in(company):
    setups = client_setups([], None, company.service.config, url="https://seek.example.test")
    assert setups["cursor"].config == {"mcpServers": {"specseek": {"url": AUDIENCE}}}
