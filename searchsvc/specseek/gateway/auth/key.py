"""An API key in a header, a query parameter or a cookie."""

from specseek.gateway.auth.base import Authenticator, read_secret
from specseek.gateway.messages import HttpRequest, PreparedRequest
from specseek.settings import KeyAuth
from specseek.spec import escaped


class Key(Authenticator[KeyAuth]):
    def load(self) -> str:
        key = self.settings
        secret = read_secret(key, self.context, sent_as=key.header or key.query or key.cookie or "")
        # People often store the header's prefix, such as "token ", with the secret.
        return key.prefix + (secret.removeprefix(key.prefix) if key.header and " " in key.prefix else secret)

    async def apply(self, request: HttpRequest, prepared: PreparedRequest) -> HttpRequest:
        key, value = self.settings, self.load()
        if key.query:
            path, _, query = request.url.partition("?")
            pair = f"{escaped(key.query)}={escaped(value)}"
            others = [other for other in query.split("&") if other not in ("", pair)]  # a redirect may repeat the key
            return request._replace(url=f"{path}?{'&'.join([*others, pair])}")
        if key.cookie:
            value = "; ".join(filter(None, [request.headers.get("cookie"), f"{key.cookie}={value}"]))
        return request.with_header(key.header or "Cookie", value)
