"""One call of an AWS operation. botocore serialises the request and parses the response."""

import base64
import copy
import re
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import msgspec
from botocore import UNSIGNED
from botocore.awsrequest import AWSResponse
from botocore.exceptions import BotoCoreError, ClientError
from botocore.parsers import ResponseParserError, create_parser

from specseek.access import Pinned
from specseek.errors import UnavailableError
from specseek.gateway.aws.arguments import AwsArguments
from specseek.gateway.aws.services import client_for, intercepting, region_of, service_of
from specseek.gateway.bodies import EncodedBody
from specseek.gateway.endpoints import IndexedApi
from specseek.gateway.matching import MatchedRoute
from specseek.gateway.messages import BYTES, HttpResponse, RequestOptions, SentError
from specseek.gateway.parameters import INVALID_IN_HEADER
from specseek.gateway.redaction import Secrets
from specseek.gateway.responses import refuse_binary_credential
from specseek.gateway.validation import Problems
from specseek.settings import AwsAuth
from specseek.snippets import RESERVED_HEADER
from specseek.spec import ANYTHING, TEMPLATE, origin_of

_ACTION = re.compile(r"#(?:Action=|X-Amz-Target=.*\.)(\w+)$")
_OBJECT_PATH = re.compile(r"(/?[^/?#:]+/)([^?#]+)(.*)", re.DOTALL)
_QUEUE_PATH = ("AccountNumber", "QueueName")


class _CapturedError(Exception):
    """Stops botocore just before it would sign."""


class AwsService:
    def __init__(self, api: IndexedApi, service: tuple[str, str], auth: AwsAuth) -> None:
        self.name, self.api = service[0], api
        base_url = api.settings.base_url and api.settings.base_url.rstrip("/")
        try:
            self.client = client_for(service, region_of(auth, api.name), auth.profile, base_url)
        except (BotoCoreError, ValueError) as error:
            reason = f"botocore cannot be set up for {api.name}: {str(error)[:300]}"
            raise UnavailableError(
                "credential_missing", reason, "The operator should check its region and profile."
            ) from None

    @classmethod
    def of(cls, api: IndexedApi, auth: AwsAuth) -> "AwsService | None":
        """Returns None if the gateway builds the requests from the spec, and botocore only signs them."""
        service = None if auth.service else service_of(api.name, api.spec.info)
        return service and cls(api, service, auth)

    def for_matching(self, options: RequestOptions) -> RequestOptions:
        """In S3, everything after the bucket is one key, including any slashes."""
        found = _OBJECT_PATH.fullmatch(options.path) if self.name == "s3" else None
        path = f"{found[1]}{found[2].replace('/', '%2F')}{found[3]}" if found else options.path
        return msgspec.structs.replace(options, path=path)

    def call(self, route: MatchedRoute, options: RequestOptions, pinned: Pinned, problems: Problems) -> "AwsCall":
        return AwsCall(self, route, options, pinned, problems)


class AwsCall:
    def __init__(
        self, service: AwsService, route: MatchedRoute, options: RequestOptions, pinned: Pinned, problems: Problems
    ) -> None:
        self._client, self._api, operation = service.client, service.api, route.endpoint.operation
        self._route = operation.route
        action = _ACTION.search(operation.path)
        self._model = self._find_operation(action[1] if action else operation.operation_id)
        if not action and self._model.http["method"] != operation.method:
            raise self._unsupported("is a different operation in botocore's model")
        arguments = AwsArguments(self._model.input_shape, route, pinned, problems)
        self._parameters = arguments.read(options, self._from_path(service, route.values))
        request = self._capture(problems)
        self.method: str = request.method
        self.base_url, self.path, self.query = self._split(request.url)
        self.headers = self._headers_of(request, problems)
        data = request.body.read() if hasattr(request.body, "read") else request.body or b""
        content = data.encode() if isinstance(data, str) else bytes(data)
        schema = operation.body.contents[0].schema if operation.body else ANYTHING
        value = {key: _as_json(item) for key, item in self._parameters.items() if self._is_in_body(key)}
        self.body = EncodedBody(self.headers.get("content-type", ""), content, value, schema) if content else None
        # The action's name is sent in the body or a header. It is added to the displayed URL, so that people see it.
        self.fragment = action[0] if action else ""
        # botocore makes a new idempotency token each time, so an approval is bound to what the script gave.
        self.identity = msgspec.json.encode([self._model.name, self._parameters], order="sorted")

    @property
    def gives_keys(self) -> bool:
        """Whether the response contains AWS keys, as for STS's GetSessionToken.

        They let an agent bypass the gateway.
        """
        shapes = [self._model.output_shape] if self._model.output_shape else []
        for _ in range(3):
            members = [member for shape in shapes for member in getattr(shape, "members", {}).items()]
            names = {name.lower() for name, _ in members}
            if "secretaccesskey" in names or names >= {"accesskeyid", "secretkey"}:
                return True
            shapes = [getattr(shape, "member", shape) for _, shape in members]
        return False

    def read(self, received: HttpResponse, secrets: Secrets) -> HttpResponse:
        """Converts the response to JSON, whatever the protocol."""
        status = received.status
        try:
            status, fields = self._success(received, secrets) if status < 300 else (status, self._error(received))
        except (ResponseParserError, BotoCoreError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
            if status >= 300:  # such as a proxy's page
                return received
            reason = f"The response to {self._route} is truncated, or is not in AWS's protocol."
            raise SentError("response_malformed", reason, "Try again, and check base_url.", status) from None
        fields.pop("ResponseMetadata", None)
        headers = received.headers.copy()
        headers["content-type"] = "application/json"
        return HttpResponse(status, headers, msgspec.json.encode(fields))

    def _find_operation(self, name: str) -> Any:
        model = self._client.meta.service_model
        name = name if name in model.operation_names else re.sub(r"\d{4}_\d\d_\d\d$", "", name)  # CloudFront's
        methods = {operation: method for method, operation in self._client.meta.method_to_api_mapping.items()}
        if name not in methods:
            raise self._unsupported("is not in botocore's model, so AWS may have retired it")
        found = model.operation_model(name)
        if found.has_event_stream_input or found.has_event_stream_output:
            raise self._unsupported("is a stream of events")
        self._method_name = methods[name]
        return found

    def _from_path(self, service: AwsService, values: dict[str, str]) -> dict[str, str]:
        """The path's values under botocore's names, which may be newer than the spec's."""
        if service.name == "sqs" and tuple(values) == _QUEUE_PATH:
            return {"QueueUrl": "/".join([self._client.meta.endpoint_url, *values.values()])}
        labels = [label.rstrip("+") for label in TEMPLATE.findall(self._model.http["requestUri"])]
        return dict(zip(labels, values.values(), strict=True)) if len(labels) == len(values) else values

    def _invoke(self) -> Any:
        return getattr(self._client, self._method_name)(**copy.deepcopy(self._parameters))

    def _capture(self, problems: Problems) -> Any:
        def stop(**details: Any) -> None:
            raise _CapturedError(details)

        try:
            with intercepting(sign=stop, send=stop):
                self._invoke()
        except _CapturedError as captured:
            [details] = captured.args
        except (BotoCoreError, ValueError, TypeError, OverflowError) as error:
            # botocore quotes a wrong value, which may be a secret.
            said = re.sub(r", value: .*?(?=, type: )|Parameter validation failed:\n", "", str(error), flags=re.DOTALL)
            raise problems.error(said.replace("\n", "; ")[:600]) from None
        request, version = details["request"], details["signature_version"]
        if details["operation_name"] != self._model.name:
            raise self._unsupported("has an address that must be discovered first: set base_url to it")
        if version not in ("v4", "s3v4", UNSIGNED):
            raise self._unsupported(f"needs a signature of the kind {version}, and only SigV4 is supported")
        signing = request.context.get("signing", {})
        scope = signing.get("signing_name") or details["signing_name"], signing.get("region") or details["region_name"]
        self.scope: tuple[str, str] | None = None if version is UNSIGNED else scope
        # The checksum may be sent after the body.
        self.signing_context = {"checksum": request.context.get("checksum", {})}
        return request.prepare()

    def _split(self, url: str) -> tuple[str, str, str]:
        start, _, query = url.partition("?")
        base_url = (self._api.settings.base_url or "").rstrip("/") or f"{urlsplit(url).scheme}://{urlsplit(url).netloc}"
        if origin_of(url) != origin_of(base_url) or not start.lower().startswith(base_url.lower()):
            raise self._unsupported("would not be sent to the host of base_url with these values")
        return base_url, start[len(base_url) :] or "/", query

    def _headers_of(self, request: Any, problems: Problems) -> dict[str, str]:
        headers = {
            name.lower(): text.decode() if isinstance(text, bytes) else text for name, text in request.headers.items()
        }
        headers = {
            name: text for name, text in headers.items() if name != "user-agent" and not RESERVED_HEADER.fullmatch(name)
        }
        if any(INVALID_IN_HEADER.search(name + text) for name, text in headers.items()):
            raise problems.error("a header has a character that is not allowed in headers")
        return headers | {name.lower(): text for name, text in self._api.settings.headers.items()}

    def _is_in_body(self, key: str) -> bool:
        return "location" not in self._model.input_shape.members[key].serialization

    def _success(self, received: HttpResponse, secrets: Secrets) -> tuple[int, dict[str, Any]]:
        shape = self._model.output_shape
        payload = shape.serialization.get("payload") if shape else None
        is_raw = bool(payload) and shape.members[payload].type_name in ("blob", "string")
        if "json" in self._model.service_model.resolved_protocol and received.content.strip() and not is_raw:
            msgspec.json.decode(received.content)  # botocore would treat broken JSON as an empty response
        answer = AWSResponse("", received.status, dict(received.headers), _Stream(received.content))
        try:
            with intercepting(sign=lambda **_: None, send=lambda **_: answer):
                fields = self._invoke()
        except ClientError as error:  # S3 can fail after it has sent the status 200
            return 500, error.response
        if is_raw and payload:
            fields[payload] = _text_or_bytes(received.content)
            if isinstance(fields[payload], dict):
                refuse_binary_credential(self._api.name, received, secrets)
        return received.status, fields

    def _error(self, received: HttpResponse) -> dict[str, Any]:
        """Parses an error without the client, which would follow an S3 redirect to another region."""
        model, headers = self._model.service_model, AWSResponse("", 0, dict(received.headers), None).headers
        parser = create_parser(model.resolved_protocol)
        answer = {"status_code": received.status, "headers": headers, "body": received.content}
        fields: dict[str, Any] = parser.parse(answer, None)
        if shape := model.shape_for_error_code(fields["Error"].get("Code")):
            fields |= parser.parse(answer, shape)
        return fields

    def _unsupported(self, why: str) -> UnavailableError:
        reason = f"{self._route} of {self._api.name} {why}."
        return UnavailableError("signing_unsupported", reason, "Make this call with AWS's SDK or command line.")


class _Stream:
    """The part of urllib3's response that botocore uses."""

    def __init__(self, content: bytes) -> None:
        self.stream = lambda: [content]


def _text_or_bytes(data: bytes) -> Any:
    with suppress(UnicodeDecodeError):
        if b"\0" not in data:
            return data.decode()
    return {BYTES: base64.b64encode(data).decode()}


def _as_json(value: Any) -> Any:
    """The value as an approver and the audit log see it."""
    if isinstance(value, dict):
        return {key: _as_json(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_as_json, value))
    return _text_or_bytes(value) if isinstance(value, bytes) else value
