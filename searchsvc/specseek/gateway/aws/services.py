"""Finds the botocore service that a spec describes, and makes a client for it that cannot reach the network."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from datetime import UTC
from functools import lru_cache
from typing import Any

from botocore import handlers
from botocore.config import Config
from botocore.exceptions import BotoCoreError
from botocore.loaders import Loader
from botocore.session import Session
from botocore.utils import parse_timestamp

from specseek.errors import UnavailableError
from specseek.settings import AwsAuth
from specseek.spec import SpecInfo

Hook = Callable[..., Any]

# These handlers make values differ from the spec, sign with the client's own keys, or let a value choose the host.
_UNWANTED_HANDLERS = {
    "base64_encode_user_data",
    "decode_console_output",
    "inject_presigned_url_ec2",
    "inject_presigned_url_rds",
    "json_decode_policies",
    "json_decode_template_body",
    "switch_host_machinelearning",
}
_AWS_HOST = re.compile(r"https?://(?![^/]*execute-api)([^/]*(?:\.amazonaws\.com|\.amazon\.com|\.aws)\b)")

_hooks: ContextVar[dict[str, Hook]] = ContextVar("hooks")


def service_of(api: str, info: SpecInfo) -> tuple[str, str] | None:
    """botocore's name and version for the service. None for an API that is only hosted on AWS, as on API Gateway."""
    host = next((found[1] for server in info.servers if (found := _AWS_HOST.match(server.url))), "")
    if name := _service_named(info.title, info.version, host):
        return name, info.version
    if host:
        reason = f"botocore has no model of {info.title[:100]}, version {info.version[:20]}, so {api} cannot be called."
        action = "AWS may have retired it. If not, the operator upgrades botocore, or sets `service` in its `auth`."
        raise UnavailableError("signing_unsupported", reason, action)
    return None


@lru_cache(maxsize=512)
def _service_named(title: str, version: str, host: str) -> str | None:
    """Several services share a host and a version, as RDS and Neptune do, so the title decides first."""
    loader, words = Loader(), re.sub(r"\W", "", f"{host}{title}").lower()
    names = loader.list_available_services("service-2")
    names = [name for name in names if version in loader.list_api_versions(name, "service-2")]
    by_host = None
    # Likely names first: loading is slow.
    for name in sorted(names, key=lambda name: name.replace("-", "") not in words):
        about = loader.load_service_model(name, "service-2", version)["metadata"]
        if about["serviceFullName"] == title:
            return str(name)
        if re.match(re.escape(about.get("endpointPrefix", name)) + "[.{]", host):
            by_host = by_host or name
    return by_host


@lru_cache(maxsize=512)
def region_of(auth: AwsAuth, api: str) -> str:
    with suppress(BotoCoreError):  # as for a profile that does not exist
        if (
            region := auth.region
            or os.getenv("AWS_REGION")
            or Session(profile=auth.profile).get_config_variable("region")
        ):
            return str(region)
    action = f'The operator sets region = "..." in the auth of {api}, and checks its profile if it names one.'
    raise UnavailableError("credential_missing", f"No AWS region is set for {api}.", action)


@lru_cache(maxsize=16)
def _session(profile: str | None) -> Session:
    session = Session(profile=profile)
    for event, handler, *_ in handlers.BUILTIN_HANDLERS:
        if getattr(handler, "__name__", "") in _UNWANTED_HANDLERS:
            session.unregister(event, handler)
    session.get_component("response_parser_factory").set_parser_defaults(
        timestamp_parser=lambda value: parse_timestamp(value).astimezone(UTC)
    )
    return session


@lru_cache(maxsize=128)
def client_for(service: tuple[str, str], region: str, profile: str | None, base_url: str | None) -> Any:
    """The client has placeholder keys, and passes each request to the hooks that `intercepting` sets."""
    config = Config(
        account_id_endpoint_mode="disabled",
        defaults_mode="legacy",  # "auto" would query the instance metadata service
        disable_request_compression=True,
        inject_host_prefix=base_url is None,
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
        retries={"mode": "standard", "total_max_attempts": 1},
        s3={"addressing_style": "path"},  # so that one origin serves every bucket
    )
    keys = {"aws_access_key_id": "unused", "aws_secret_access_key": "unused"}
    name, version = service
    client = _session(profile).create_client(name, region, version, endpoint_url=base_url, config=config, **keys)
    client.meta.events.register_last("before-sign", lambda **details: _hooks.get()["sign"](**details))
    client.meta.events.register("before-send", lambda **details: _hooks.get()["send"](**details))
    return client


@contextmanager
def intercepting(*, sign: Hook, send: Hook) -> Iterator[None]:
    token = _hooks.set({"sign": sign, "send": send})
    try:
        yield
    finally:
        _hooks.reset(token)
