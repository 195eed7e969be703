"""Which of an operation's parameters are the caller's to give."""

from specseek.spec import Operation, Parameter, Spec

# The gateway or the HTTP client sets these, whatever a spec declares.
_TRANSPORT_HEADERS = frozenset(
    {"accept", "authorization", "connection", "content-length", "content-type", "host", "proxy-authorization"}
    | {"x-http-method", "x-http-method-override", "x-method-override"}
)
_SIGNING_HEADERS = frozenset(
    f"x-amz-{name}"
    for name in ("algorithm", "content-sha256", "credential", "date", "security-token", "signature", "signedheaders")
)


def own_parameters(operation: Operation, spec: Spec) -> list[Parameter]:
    """The parameters without credentials and without the headers that belong to the transport."""
    keys = {(scheme.location, scheme.name.lower()) for scheme in spec.info.security_schemes.values() if scheme.name}
    own = []
    for parameter in operation.parameters:
        name = parameter.name.lower()
        is_transport = parameter.location == "header" and (name in _TRANSPORT_HEADERS or name in _SIGNING_HEADERS)
        if not is_transport and (parameter.location, name) not in keys:
            own.append(parameter)
    return own
