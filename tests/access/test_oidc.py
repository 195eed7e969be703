"""Which access tokens stand for which caller."""

import base64
import hashlib
import hmac
import json
import time
import tomllib
from pathlib import Path

import jwt
import pytest
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from specseek.access import Caller, KeySet, UnknownCallerError
from specseek.errors import DeniedError, InputError
from specseek.settings import OidcSettings, parse_config
from support.providers import AUDIENCE, MadeUpProvider, SigningKey, oidc_table

KEY = SigningKey("first", "RS256")
PROVIDER = MadeUpProvider(KEY)
PROVIDER.issuer = ISSUER = "https://login.example.test"
SETTINGS = OidcSettings(issuer=ISSUER, audience=AUDIENCE, roles={"sre": "approver", "dev": "agent"})


def caller_of(token, keys=(KEY,), **settings):
    return KeySet([key.public for key in keys]).caller_of(token, replace(SETTINGS, **settings))


def encoded(part):
    return base64.urlsafe_b64encode(part if isinstance(part, bytes) else json.dumps(part).encode()).decode().rstrip("=")


def signed_with_the_public_key_as_a_secret():
    secret = KEY.private.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
    text = f"{encoded({'alg': 'HS256', 'kid': KEY.kid})}.{encoded(PROVIDER.claims())}"
    return f"{text}.{encoded(hmac.digest(secret, text.encode(), hashlib.sha256))}"


def with_other_claims():
    header, _, signature = PROVIDER.token().split(".")
    return f"{header}.{encoded(PROVIDER.claims(groups=['sre']))}.{signature}"


def bringing_its_own_key():
    own = SigningKey(KEY.kid, "RS256")
    return own.sign(PROVIDER.claims(), jwk=own.public)


@pytest.mark.parametrize("algorithm", ["RS256", "PS256", "ES256", "EdDSA"])
def test_a_token_stands_for_its_subject(algorithm):
    key = SigningKey("new", algorithm)
    caller = caller_of(key.sign(PROVIDER.claims(aud=["other", AUDIENCE], iat=int(time.time()) + 20)), [KEY, key])
    assert caller == Caller(ISSUER, "id-ada", "agent", "ada@example.test") and not caller.is_operator


REFUSED = {
    "another audience": (lambda: PROVIDER.token(aud=f"{AUDIENCE}/more"), "its audience is not"),
    "no audience": (lambda: PROVIDER.token(aud=None), "aud"),
    "another issuer": (lambda: PROVIDER.token(iss=ISSUER[:-1]), "its issuer"),
    "the operator's issuer": (lambda: PROVIDER.token(iss="local"), "its issuer"),
    "no issuer": (lambda: PROVIDER.token(iss=None), "iss"),
    "another key": (lambda: SigningKey("other").sign(PROVIDER.claims()), "not one of the provider's keys"),
    "another key under the same id": (bringing_its_own_key, "Signature verification failed"),
    "changed claims": (with_other_claims, "Signature verification failed"),
    "expired a second ago": (lambda: PROVIDER.token(exp=int(time.time()) - 1), "expired"),
    "expired long ago": (lambda: PROVIDER.token(exp=1), "expired"),
    "no end": (lambda: PROVIDER.token(exp=None), "exp"),
    "not yet": (lambda: PROVIDER.token(nbf=int(time.time()) + 600), "not yet valid"),
    "unsigned": (lambda: jwt.encode(PROVIDER.claims(), None, "none", {"kid": KEY.kid}), "not signed"),
    "its signature cut off": (lambda: PROVIDER.token().rpartition(".")[0] + ".", "Signature verification failed"),
    "HMAC": (signed_with_the_public_key_as_a_secret, "not signed"),
    "no subject": (lambda: PROVIDER.token(sub=None), "sub"),
    "an empty subject": (lambda: PROVIDER.token(sub=""), "subject"),
    "a logout token": (lambda: KEY.sign(PROVIDER.claims(), typ="logout+jwt"), "not an access token"),
    "bound to a key": (lambda: PROVIDER.token(cnf={"jkt": "x"}), "bearer"),
    "opaque": (lambda: "2YotnFZFEjr1zCsicMWpAA", "neither a JWT"),
    "huge": (lambda: PROVIDER.token(padding="x" * 40_000), "longer than"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_it_is_refused(case):
    make, why = REFUSED[case]
    with pytest.raises(UnknownCallerError, match=why):
        caller_of(make())


@pytest.mark.filterwarnings("ignore::jwt.warnings.InsecureKeyLengthWarning")
def test_only_a_sound_signing_key_counts_and_only_for_its_own_algorithm():
    short, secret = SigningKey("first", "RS256", bits=1024), b"s" * 32
    for published, token in [
        (short.public, short.sign(PROVIDER.claims())),
        (KEY.public | {"use": "enc"}, PROVIDER.token()),
        (KEY.public | {"alg": "PS256"}, PROVIDER.token()),
        ({"kty": "oct", "k": encoded(secret)}, jwt.encode(PROVIDER.claims(), secret, "HS256")),
    ]:
        with pytest.raises(UnknownCallerError):
            KeySet([published]).caller_of(token, SETTINGS)
    odd = [{}, {"kty": "new"}, {"kty": "RSA", "n": 5}, {"kty": "EC", "crv": "P-256", "x": "", "y": ""}]
    assert KeySet([*odd, KEY.public]).caller_of(KEY.sign(PROVIDER.claims(), kid=None), SETTINGS).role == "agent"


SCALARS = st.none() | st.booleans() | st.floats() | st.text(max_size=5)
JSON = SCALARS | st.lists(SCALARS, max_size=2)


@given(st.dictionaries(st.sampled_from(["alg", "kid", "typ", "crit", "b64"]), JSON), st.text(max_size=9))
def test_any_header_is_refused_cleanly(header, tail):
    with pytest.raises(UnknownCallerError) as refused:
        caller_of(f"{encoded({'alg': 'RS256'} | header)}.{encoded(PROVIDER.claims())}.{tail}")
    assert refused.value.reason.isascii()


def test_a_remembered_token_still_expires_and_follows_the_config(monkeypatch):
    keys, token = KeySet([KEY.public]), PROVIDER.token()
    assert keys.caller_of(token, SETTINGS).role == "agent"
    with monkeypatch.context() as patch:
        patch.setattr(jwt, "decode", lambda *_, **__: pytest.fail("it was verified again"))
        assert keys.caller_of(token, replace(SETTINGS, roles={"dev": "approver"})).role == "approver"
        later = time.time() + 3601
        patch.setattr(time, "time", lambda: later)
        with pytest.raises(UnknownCallerError, match="expired"):
            keys.caller_of(token, SETTINGS)
    with pytest.raises(UnknownCallerError, match="its audience is not new"):
        keys.caller_of(token, replace(SETTINGS, audience="new"))


@pytest.mark.parametrize(
    ("role_claim", "claims", "role"),
    [
        ("groups", {"groups": ["dev", "sre"]}, "approver"),
        ("groups", {"groups": "dev"}, "agent"),
        ("realm_access.roles", {"realm_access": {"roles": ["sre"]}}, "approver"),
        ("https://example.test/roles", {"https://example.test/roles": ["sre"]}, "approver"),
        ("roles", {"roles": {"sre": {"1": "example.test"}}}, "approver"),
        ("scope", {"scope": "openid sre"}, "approver"),
        ("groups", {"groups": None}, None),
        ("groups", {"groups": []}, None),
        ("groups", {"groups": ["agent", "approver", "SRE", ["sre"]]}, None),
        ("groups", {"groups": "not sre"}, None),
        ("groups", {"groups": True}, None),
    ],
)
def test_the_role_comes_from_a_claim(role_claim, claims, role):
    if role:
        assert caller_of(PROVIDER.token(**claims), role_claim=role_claim).role == role
    else:
        with pytest.raises(DeniedError) as refused:
            caller_of(PROVIDER.token(**claims), role_claim=role_claim)
        assert refused.value.code == "no_role"


def test_a_name_is_only_for_reading():
    callers = [
        caller_of(PROVIDER.token(email=None, preferred_username="艾达")),
        caller_of(PROVIDER.token(email="lin\napproved")),
        caller_of(PROVIDER.token(nick="countess"), name_claim="nick"),
    ]
    assert [caller.name for caller in callers] == ["艾达", "id-ada", "countess"]
    assert len({caller.id for caller in callers}) == 1
    assert caller_of(PROVIDER.token(sub="someone-else")).id != callers[0].id


def config_of(text):
    return parse_config(tomllib.loads(text), Path("specseek.toml"))


@pytest.mark.parametrize(
    ("text", "why"),
    [
        (oidc_table("http://login.example.test"), "https://"),
        (oidc_table("http://127.0.0.1.example.test"), "https://"),
        (oidc_table("local"), "https://"),
        (oidc_table(ISSUER, ""), "audience"),
        (oidc_table(ISSUER, "app", 'client_id = "app"'), "ID token"),
        (oidc_table(ISSUER, more='scopes = ["a b"]'), "single words"),
        (oidc_table(ISSUER, more='env = "SECRET"'), "client_id"),
        (oidc_table(ISSUER, more='role_clam = "x"'), "role_claim"),
        (oidc_table(ISSUER).replace('"agent"', '"agnet"'), "'agnet', which is not one of: agent, approver"),
        (oidc_table(ISSUER).replace('sre = "approver", dev = "agent"', ""), "nobody could sign in"),
        ('server.url = "https://seek.example.test/?a"', "plain address"),
    ],
)
def test_mistakes_in_the_config(text, why):
    with pytest.raises(InputError, match=why):
        config_of(text)


def test_another_order_of_the_roles_is_another_config():
    swapped = oidc_table(ISSUER).replace('sre = "approver", dev = "agent"', 'dev = "agent", sre = "approver"')
    assert config_of(oidc_table(ISSUER)) == config_of(oidc_table(ISSUER)) != config_of(swapped)
