"""Follows a redirect only within the API's origin, and never to an operation that is not an allowed read."""

from collections.abc import Awaitable, Callable
from urllib.parse import parse_qsl, urljoin, urlsplit

from specseek.access import Permissions
from specseek.errors import SpecseekError
from specseek.gateway.messages import HttpRequest, HttpResponse, PreparedRequest, SentError
from specseek.gateway.routing import candidates_for
from specseek.spec import origin_of

_MAX_REDIRECTS = 5
_REDIRECTS = frozenset({301, 302, 303, 307, 308})


async def following_redirects(
    prepared: PreparedRequest,
    permissions: Permissions,
    exchange: Callable[[HttpRequest, bool], Awaitable[HttpResponse]],
) -> tuple[HttpResponse, int, str]:
    """Returns the last response, the number of redirects and a note. `exchange` is told whether it may retry."""
    request = HttpRequest((prepared.aws or prepared).method, prepared.url, prepared.headers, prepared.content)
    received, hops = await exchange(request, not prepared.is_write), 0
    while received.status in _REDIRECTS and "location" in received.headers:
        request, hops = _redirected(request, received), hops + 1
        try:
            if why_not := _why_not_followed(prepared, permissions, request, hops, received.status):
                return received, hops, why_not
            received = await exchange(request, True)
        except SpecseekError as error:  # the original request has reached the API
            raise SentError(error.code, error.reason, error.action, received.status) from None
    note = "The API answered the write itself with a redirect, so it may have taken effect. Do not just repeat it."
    return received, hops, note if prepared.is_write and hops and received.status >= 400 else ""


def _redirected(request: HttpRequest, received: HttpResponse) -> HttpRequest:
    try:
        url = urljoin(request.url, received.headers["location"]).partition("#")[0]
    except ValueError:
        url = ""
    if received.status in (307, 308) or request.method in ("GET", "HEAD"):
        return request._replace(url=url)
    headers = {name: text for name, text in request.headers.items() if name != "content-type"}
    return HttpRequest("GET", url, headers, None)


def _why_not_followed(
    prepared: PreparedRequest, permissions: Permissions, request: HttpRequest, hops: int, status: int
) -> str:
    """Why a redirect is not followed. Empty if it is."""
    origin = origin_of(request.url)
    if origin != origin_of(prepared.base_url):
        return f"The redirect to {origin or 'another place'} was not followed: it leaves the API's own origin."
    if hops > _MAX_REDIRECTS:
        return f"The API redirected more than {_MAX_REDIRECTS} times."
    # After a write, only 302 and 303 say "done, now look there". The others ask for it to be sent again.
    if prepared.is_write and hops == 1 and (status not in (302, 303) or prepared.method == "GET"):
        return f"The redirect to {request.url[:500]} was not followed, since a write is sent only once."
    api, target = prepared.indexed, urlsplit(request.url)
    path = target.path.removeprefix(urlsplit(prepared.base_url).path)
    query = parse_qsl(target.query)
    for endpoint, values in candidates_for(api, request.method, [path], f"?{target.query}", dict(query).keys)[1]:
        decision = permissions.for_request(api, endpoint.position, values, query)
        if (decision.effect, decision.policy) != ("read", "allow"):
            return f"The redirect was not followed: {decision.reason}"
    return ""
