"""What one caller may see and do under one config."""

import copy
from collections.abc import Iterable, Iterator, Mapping
from itertools import product
from urllib.parse import quote
from weakref import WeakKeyDictionary

from specseek.access.actions import assess_call
from specseek.access.apis import ConfiguredApi, may_hold_slashes
from specseek.access.callers import Caller
from specseek.access.pins import Pinned
from specseek.access.policy import Decision, judge, rules_for, strictest, strictness
from specseek.access.rules import ANY_VALUE, covered_templates, patterns_for, restricts, values_matching
from specseek.errors import SpecseekError
from specseek.index import Assessment, Index
from specseek.settings import BUILT_IN_ROLES, Auth, Config, Role
from specseek.spec import TEMPLATE, PathMatcher, text_of

_OPERATOR = Role(approve=True)
_NOBODY = Role(apis=())
_MOST_JUDGED = 5000  # the most operations that `may_write` checks

# These caches live as long as their generation of the index is open.
_decisions: WeakKeyDictionary[Index, dict[tuple["Permissions", str], dict[int, Decision]]] = WeakKeyDictionary()
_mistakes: WeakKeyDictionary[Index, dict[tuple["Permissions", str], SpecseekError | None]] = WeakKeyDictionary()
_writers: WeakKeyDictionary[Index, dict[tuple["Permissions", str], bool]] = WeakKeyDictionary()


def role_names(config: Config) -> list[str]:
    return list(BUILT_IN_ROLES | config.roles)


class Permissions:
    """Cheap to create.

    Two are equal if they have the same role and the same config object, so one can be a cache key.
    """

    def __init__(self, config: Config, caller: Caller) -> None:
        self.config, self.caller = config, caller
        name = caller.role or ""  # a role that was removed from the config has no permissions
        self._role = _OPERATOR if caller.is_operator else config.roles.get(name) or BUILT_IN_ROLES.get(name, _NOBODY)
        self._key = id(config), caller.is_operator, caller.role
        apis = self._role.apis
        self.visible = None if apis is None or "*" in apis else frozenset(apis)  # None: every API

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Permissions) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    def sees(self, api: str) -> bool:
        return self.visible is None or api in self.visible

    def may_approve(self, *apis: str) -> bool:
        return self._role.approve and all(map(self.sees, apis))

    def pins(self, api: str) -> Pinned:
        return Pinned(self.config.api(api).pin | self._role.pin.get(api, {}))

    def is_restricted(self, api: str) -> bool:
        """Whether a pin, or a `deny` or `ask` rule, applies to some of this caller's requests to the API."""
        return bool(self.pins(api)) or any(restricts(rule) for _, rule in rules_for(self.config, self.caller, api))

    def credentials(self, api: str) -> tuple[Auth, ...]:
        auths = self._role.auth.get(api, self.config.api(api).auth)
        return auths if isinstance(auths, tuple) else (auths,)

    def for_request(
        self,
        api: ConfiguredApi,
        at: int,
        values: Mapping[str, str],
        arguments: Iterable[tuple[str, object]],
        least: Assessment | None = None,
    ) -> Decision:
        """`values` are the path's values. An argument such as `action=delete` can only make the decision stricter.

        `least` replaces an assessment of "read", for when the gateway knows more than the spec says.
        """
        usual = api.segment.assessment(at)
        usual = least if least and usual.effect == "read" else usual
        asked = assess_call(usual, [*values.items(), *arguments])
        readings = dict.fromkeys([asked, usual])
        return strictest(judge(self.config, self.caller, api, at, values, seems) for seems in readings)

    def for_operation(self, index: Index, api: str, at: int) -> Decision:
        """The most lenient decision that a request to the operation at this position can get."""
        return self.for_operations(index, api, [at])[at]

    def for_operations(self, index: Index, api: str, positions: Iterable[int]) -> Mapping[int, Decision]:
        """Position -> the decision of `for_operation`, for these positions and perhaps for others."""
        known = _decisions.setdefault(index, {}).setdefault((self, api), {})
        if missing := [at for at in positions if at not in known]:
            configured, error = ConfiguredApi(index, api, self.config.api(api)), self.mistake_for(index, api)
            has_rules = bool(rules_for(self.config, self.caller, api))  # only a rule looks at the values in a path
            for at in missing:
                usual = configured.segment.assessment(at)
                if has_rules:
                    cases = self._telling_values(configured, at)
                    decisions = (judge(self.config, self.caller, configured, at, values, usual) for values in cases)
                    decision = min(decisions, key=lambda one: strictness(one.policy))
                else:
                    decision = judge(self.config, self.caller, configured, at, {}, usual)
                if error:
                    decision = Decision(decision.effect, "deny", error.reason, error.code, error.action, decision.rule)
                known[at] = decision
        return known

    def stricter_for_some_values(self, api: ConfiguredApi, at: int, lenient: Decision) -> Decision | None:
        """The strictest decision for any values in the path, or None if it is no stricter than `lenient`."""
        usual, cases = api.segment.assessment(at), self._telling_values(api, at, with_denials=True)
        decision = strictest(judge(self.config, self.caller, api, at, values, usual) for values in cases)
        return decision if strictness(decision.policy) > strictness(lenient.policy) else None

    def may_write(self, index: Index, apis: Iterable[str]) -> bool:
        """Whether any write to these APIs could be sent, perhaps after an approval. If in doubt, returns true."""
        known, judged = _writers.setdefault(index, {}), 0
        for api in apis:
            effects = {rule.effect for _, rule in rules_for(self.config, self.caller, api)}
            if self.config.api(api).writes == "deny" and effects.isdisjoint(("allow", "ask")):
                continue
            if api not in index.apis or (judged := judged + index.apis[api].operations) > _MOST_JUDGED:
                return True
            if (self, api) not in known:
                decisions = self._possible_decisions(ConfiguredApi(index, api, self.config.api(api)))
                known[self, api] = any(one.effect != "read" and one.policy != "deny" for one in decisions)
            if known[self, api]:
                return True
        return False

    def _possible_decisions(self, api: ConfiguredApi) -> Iterator[Decision]:
        """Yields the possible decisions, also with an argument such as `action=delete`, which turns a read into a
        write.
        """
        for at, operation in enumerate(api.spec.operations):
            for values, action in product(self._telling_values(api, at), ("get", "update", "delete")):
                yield self.for_request(api, at, values, [(one.name, action) for one in operation.parameters])

    def mistake_for(self, index: Index, api: str) -> SpecseekError | None:
        """The error for a misspelt restriction in the config that blocks all requests to this API, if there is one."""
        config, known = self.config, _mistakes.setdefault(index, {})
        if (self, api) not in known and (config.apis or config.roles or config.rules):
            from specseek.access import restrictions  # a search without a config skips this

            mistake = restrictions.unknown_name(config, index)
            known[self, api] = self.told(mistake) if mistake else restrictions.near_miss(config, index, api)
        return copy.copy(known.get((self, api)))

    def told(self, mistake: SpecseekError) -> SpecseekError:
        """A mistake in the config, worded for this caller. The full text may name an API that is hidden from them."""
        if self.visible is None:
            return copy.copy(mistake)
        reason = "No request is sent, since the server's config has a mistake."
        return type(mistake)(mistake.code, reason, "Tell the operator. The details are in the server's log.")

    def _telling_values(self, api: ConfiguredApi, at: int, *, with_denials: bool = False) -> Iterator[dict[str, str]]:
        """Values to try in the path: first some that no rule names, then those that a rule treats more leniently."""
        pins, names = self.pins(api.name), TEMPLATE.findall(api.segment.template(at))
        fixed = {name: text_of(pin) for name in names if (pin := pins.get(name)) is not None}
        yield (plain := dict.fromkeys(names, ANY_VALUE) | fixed)
        reading: list[dict[str, str]] = [{}]
        permitting: list[dict[str, str]] = [{}]
        for _, rule in rules_for(self.config, self.caller, api.name) if names else ():
            if (with_denials or rule.effect != "deny") and rule.path:
                for pattern, template in product(patterns_for(rule.path, api, at), covered_templates(rule, api, at)):
                    found = (values for values in values_matching(pattern, template) if _can_be_given(api, at, values))
                    (reading if rule.effect == "read" else permitting).extend(found)
        for one, other in product(reading, permitting):
            for values in (plain | one | other | fixed, plain | other | one | fixed) if one or other else ():
                if _leads_to(api, at, values):
                    yield values


def _can_be_given(api: ConfiguredApi, at: int, values: dict[str, str]) -> bool:
    return all("/" not in value or may_hold_slashes(api.path_parameter(at, name)) for name, value in values.items())


def _leads_to(api: ConfiguredApi, at: int, values: dict[str, str]) -> bool:
    """Whether the path with these values still matches this operation: `/users/me` may not be `/users/{name}`."""
    method, template = route = api.routes[at]
    texts = [text for value in values.values() for text in value.split(ANY_VALUE) if text]
    rivals = [other for other in api.routes if other[0] == method and any(text in other[1] for text in texts)]
    match = PathMatcher([route, *rivals]).match(method, TEMPLATE.sub(lambda name: quote(values[name[1]], ""), template))
    return match is None or match.position == 0
