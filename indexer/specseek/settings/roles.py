"""The `[roles.NAME]` tables and `[[rules]]`: who may see and call what."""

from typing import Literal

import msgspec

from specseek.settings.apis import Pins
from specseek.settings.auth import Auths
from specseek.settings.section import Section

Names = str | tuple[str, ...]


class Role(Section, frozen=True):
    apis: tuple[str, ...] | None = None  # None: all of them
    approve: bool = False
    auth: dict[str, Auths] = msgspec.field(default_factory=dict)  # by API; replaces the API's own
    pin: dict[str, Pins] = msgspec.field(default_factory=dict)  # by API; overrides the API's own pins

    def __post_init__(self) -> None:
        # With a misspelt name, the API's own credential would be sent, and the pin would have no effect.
        if self.apis is not None and "*" not in self.apis:
            for api in (api for api in (*self.auth, *self.pin) if api not in self.apis):
                raise ValueError(f"`auth` or `pin` names {api!r}, which is not among the role's `apis`")


BUILT_IN_ROLES = {"agent": Role(), "approver": Role(approve=True)}


class Rule(Section, frozen=True):
    """A rule applies to a request that meets all its conditions. A list matches if any of its entries does."""

    effect: Literal["allow", "ask", "deny", "read"]
    name: str = ""
    api: Names | None = None
    role: Names | None = None
    method: Names | None = None
    path: Names | None = None
    tag: Names | None = None
    destructive: bool | None = None
    check: bool = True  # False: the rule is correct as written, although it matches nothing yet

    def __post_init__(self) -> None:
        if self.effect == "read" and self.path is None and self.tag is None:
            raise ValueError('A rule with effect = "read" needs a `path` or a `tag`')
        if not all(path.startswith(("/", "*")) for path in listed(self.path or ())):
            raise ValueError("A rule's `path` must start with / or *, and the method goes in `method`")
        if not all(method.isalpha() or method == "*" for method in listed(self.method or ())):
            raise ValueError('A rule\'s `method` must be one method, or a list such as ["POST", "PUT"]')


def listed(names: Names) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else names
