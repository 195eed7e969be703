"""AWS Signature Version 4, with the keys that botocore finds: in the environment, a profile, SSO or a role."""

import asyncio
import logging
import threading
import time
from importlib.util import find_spec
from typing import Any
from urllib.parse import quote, unquote_to_bytes

from specseek.errors import UnavailableError
from specseek.gateway.auth.base import AuthContext, Authenticator
from specseek.gateway.auth.tokens import RecentSecrets
from specseek.gateway.messages import HttpRequest, PreparedRequest
from specseek.settings import AwsAuth, is_unfilled

logger = logging.getLogger(__name__)

_API_GATEWAY = "execute-api"
_KEY_VARIABLES = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
_REREAD_SECONDS = 60  # for keys that botocore does not renew itself, such as those that a tool writes to a file


def require_botocore(api: str) -> None:
    if not find_spec("botocore"):
        action = "The operator should install specseek's extra `aws`: `pip install '.[aws]'` in the checkout."
        raise UnavailableError("credential_missing", f"Calls to {api} need botocore, which is not installed.", action)


class Aws(Authenticator[AwsAuth]):
    def __init__(self, settings: AwsAuth, context: AuthContext) -> None:
        super().__init__(settings, context)
        self._recent = RecentSecrets(context.secrets)
        self._finding = threading.Lock()
        self._source: Any = None
        self._reread_at = 0.0

    def load(self) -> None:
        """Does not load the keys, since finding them may need network requests."""
        require_botocore(self.context.api)

    def check(self) -> None:
        self.load()
        self._keys()

    async def apply(self, request: HttpRequest, prepared: PreparedRequest) -> HttpRequest:
        from botocore.auth import S3SigV4Auth, SigV4Auth
        from botocore.awsrequest import AWSRequest
        from botocore.handlers import S3_SIGNING_NAMES

        from specseek.gateway.aws.services import region_of

        if call := prepared.aws:
            if call.scope is None:  # as for STS's AssumeRoleWithWebIdentity
                return request
            service, region = call.scope
        else:
            service, region = self.settings.service or _API_GATEWAY, region_of(self.settings, prepared.api)
            request = request._replace(url=_canonical(request.url))
        keys = await asyncio.to_thread(self._keys)
        for secret in filter(None, (keys.secret_key, keys.token)):
            self._recent.add(secret)
        signed = AWSRequest(request.method, request.url, request.headers, request.content)
        signed.context.update(call.signing_context if call else {})
        (S3SigV4Auth if service in S3_SIGNING_NAMES else SigV4Auth)(keys, service, region).add_auth(signed)
        return request._replace(headers={name.lower(): value for name, value in signed.headers.items()})

    def _keys(self) -> Any:
        from botocore.credentials import RefreshableCredentials
        from botocore.session import Session

        if not self.settings.profile and (unfilled := next(filter(is_unfilled, _KEY_VARIABLES), None)):
            raise self._missing(f"{unfilled} holds a reference or placeholder that was not filled in")
        try:
            with self._finding:
                if not isinstance(self._source, RefreshableCredentials) and time.time() >= self._reread_at:
                    self._source = Session(profile=self.settings.profile).get_credentials()
                    self._reread_at = time.time() + (_REREAD_SECONDS if self._source else 0)
                keys = self._source and self._source.get_frozen_credentials()
        except Exception as error:  # botocore passes on errors from files, programs and the network
            message = self.context.for_log(str(error))
            logger.warning("botocore found no keys for %s: %s", self.context.api, message[:1000])
            raise self._missing(f"botocore failed with {type(error).__name__}") from None
        if not keys:
            raise self._missing("botocore found no keys")
        return keys

    def _missing(self, why: str) -> UnavailableError:
        action = "The operator should run `aws sts get-caller-identity` as the same user, and sign in if needed."
        return UnavailableError(
            "credential_missing", f"The credential for {self.context.api} is missing: {why}.", action
        )


def _canonical(url: str) -> str:
    """Percent-encodes the query as AWS does when it verifies a signature. botocore signs the query unchanged.

    AWS encodes every character except letters, digits and -._~
    """
    start, mark, query = url.partition("?")
    pairs = (pair.replace("+", " ").split("=", 1) for pair in query.split("&"))
    return start + mark + "&".join("=".join(quote(unquote_to_bytes(part), safe="") for part in pair) for pair in pairs)
