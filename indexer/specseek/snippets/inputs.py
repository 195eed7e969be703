"""Which of an operation's parameters are the caller's to give."""

import re

from specseek.spec import Operation, Parameter, Spec

# These choose the host, the method, the path, the framing or the identity of a request. A script may not set them.
RESERVED_HEADER = re.compile(
    "host|authorization|proxy-.*|connection|keep-alive|upgrade|te|trailer|transfer-encoding|content-length|expect"
    "|accept-encoding|forwarded|x-forwarded-.*|x-real-ip|x-host|x-original-.*|x-rewrite-url"
    "|.*(?:method|host|url)-override|x-(?:http-)?method|x-override-url"
)
# These follow from the media types, or belong to a signature.
_IMPLIED_HEADER = re.compile(
    "accept|content-type|x-amz-(?:algorithm|content-sha256|credential|date|security-token|signature|signedheaders)"
)


def own_parameters(operation: Operation, spec: Spec) -> list[Parameter]:
    """The parameters without credentials and without the headers that belong to the transport."""
    keys = {(scheme.location, scheme.name.lower()) for scheme in spec.info.security_schemes.values() if scheme.name}
    own = []
    for parameter in operation.parameters:
        name = parameter.name.lower()
        is_transport = parameter.location == "header" and (
            RESERVED_HEADER.fullmatch(name) or _IMPLIED_HEADER.fullmatch(name)
        )
        if not is_transport and (parameter.location, name) not in keys:
            own.append(parameter)
    return own
