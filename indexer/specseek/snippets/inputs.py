"""Which of an operation's parameters the caller may set."""

import re
from collections import Counter
from weakref import WeakKeyDictionary

from specseek.spec import Operation, Parameter, Schemas, Spec

# These choose the host, the method, the path, the framing or the identity of a request. A script may not set them.
RESERVED_HEADER = re.compile(
    "host|authorization|proxy-.*|connection|keep-alive|upgrade|te|trailer|transfer-encoding|content-length|expect"
    "|accept-encoding|forwarded|x-forwarded-.*|x-real-ip|x-host|x-original-.*|x-rewrite-url"
    "|.*(?:method|host|url)-override|x-(?:http-)?method|x-override-url"
)
# These headers are derived from the media types, or belong to a session or a signature.
_IMPLIED_HEADER = re.compile(
    "accept|content-type|cookie|x-amz-(?:algorithm|content-sha256|credential|date|security-token|signature|signedheaders)"
)
_SAMPLE = 10
_LEAST_OPERATIONS = 6
_common: WeakKeyDictionary[Schemas, frozenset[tuple[str, str]]] = WeakKeyDictionary()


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


def common_parameters(spec: Spec) -> frozenset[tuple[str, str]]:
    """The location and name of each optional parameter that nearly all reads and writes of an API have.

    It checks only a sample of the operations, since the index must decode each one that is read.
    """
    if spec.schemas not in _common:
        count = len(spec.operations)
        sample = [spec.operations[at] for at in {step * count // _SAMPLE for step in range(_SAMPLE)} if count]
        uses = Counter((p.location, p.name) for each in sample for p in each.parameters if not p.required)
        is_varied = count >= _LEAST_OPERATIONS and len({each.method == "GET" for each in sample}) > 1
        _common[spec.schemas] = frozenset(key for key, n in uses.items() if is_varied and n >= 0.9 * len(sample))
    return _common[spec.schemas]
