"""Prometheus metrics. Labels are bounded, and a caller sees only the series of APIs that their role may see."""

import time
from collections import OrderedDict, deque
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Metric, ProcessCollector, generate_latest

from specseek.server.calls import ServiceCall

MAX_API_LABELS = 100
OTHER_APIS = "(other)"

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30)
_BYTES = (250, 1000, 2500, 5000, 10_000, 25_000, 100_000)
_FOLLOW_UP_SECONDS = 900
_SEARCHES_KEPT = 32
_CALLERS_KEPT = 1000

Route = tuple[str, str, str]


class Metrics:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        self._labelled: set[str] = set()
        self._recent: OrderedDict[str, deque[_Search]] = OrderedDict()
        self._series = cache(lambda family, labels: family.labels(*labels))  # `labels` validates and locks per call
        ProcessCollector(registry=registry)

        def counter(name: str, text: str, *labels: str) -> Counter:
            return Counter(name, text, labels, namespace="specseek", registry=registry)

        def gauge(name: str, text: str, *labels: str) -> Gauge:
            return Gauge(name, text, labels, namespace="specseek", registry=registry)

        def histogram(name: str, text: str, buckets: tuple[float, ...], *labels: str) -> Histogram:
            return Histogram(name, text, labels, namespace="specseek", registry=registry, buckets=buckets)

        self._calls = counter("calls", "Calls, failed ones included.", "tool", "api")
        self._failures = counter("failures", "Calls that ended in an error.", "tool", "api", "code")
        self._unconfident = counter("unconfident", "Search answers that were not confident.", "tool", "api")
        self._cached = counter("cache_hits", "Search answers that came from the cache.", "tool", "api")
        self._seconds = histogram("call_seconds", "Time to answer, waiting included.", _SECONDS, "tool", "api")
        self._bytes = histogram("answer_bytes", "Size of the answer.", _BYTES, "tool", "api")
        self._searches = counter("searches", "Queries answered: alone, in a batch or in a script.", "api")
        self._followed = counter("search_hits", "Searches followed by a successful call to one of their hits.", "api")
        self._requests = counter("api_requests", "Requests that scripts sent, by class of status.", "api", "status")
        self._drift = counter("api_drift", "Responses that contradict the spec.", "api")
        self._operations = gauge("api_operations", "Operations in the index.", "api")
        self._stale = gauge("api_stale", "APIs whose source could not be indexed at the last check.", "api")
        self.ready = gauge("ready", "1 while search works.")
        self.waiting = gauge("searches_waiting", "Searches that are running or queued.")
        self.config_problems = gauge("config_problems", "Config problems, and changes that need a restart.")
        self.database_up = gauge("database_up", "1 if the last database check succeeded.")
        self.provider_up = gauge("provider_up", "0 if the identity provider's keys could not be fetched last time.")

    def _label(self, api: str) -> str:
        """The first APIs that are used get a label of their own, and the rest share one."""
        if api and api not in self._labelled:
            if len(self._labelled) >= MAX_API_LABELS:
                return OTHER_APIS
            self._labelled.add(api)
        return api

    def count_call(self, call: ServiceCall) -> None:
        labels = (call.tool, self._label(call.api))
        self._series(self._calls, labels).inc()
        self._series(self._seconds, labels).observe(call.seconds)
        if call.size:
            self._series(self._bytes, labels).observe(call.size)
        if call.error:
            self._failures.labels(*labels, call.error).inc()
        if call.confident is not None:
            self._series(self._unconfident, labels).inc(not call.confident)
        if call.cached:
            self._series(self._cached, labels).inc()

    def remember_search(self, caller: str, hits: Sequence[Route]) -> None:
        self._series(self._searches, (self._label(hits[0][0] if hits else ""),)).inc()
        searches = self._recent.setdefault(caller, deque(maxlen=_SEARCHES_KEPT))
        searches.appendleft(_Search(time.monotonic(), tuple(hits)))
        self._recent.move_to_end(caller)
        if len(self._recent) > _CALLERS_KEPT:
            self._recent.popitem(last=False)

    def count_request(self, caller: str, route: Route, status: int | None, *, drift: bool) -> None:
        api = self._label(route[0])
        self._requests.labels(api, f"{status // 100}xx" if status else "none").inc()
        self._drift.labels(api).inc(drift)
        if status and 200 <= status < 300:
            self._credit_searches(caller, route)

    def _credit_searches(self, caller: str, route: Route) -> None:
        """Counts each search that had this hit as followed: only once, and under the API of its first hit."""
        since = time.monotonic() - _FOLLOW_UP_SECONDS
        for search in self._recent.get(caller, ()):
            if search.at > since and route in search.hits:
                self._followed.labels(self._label(search.hits[0][0])).inc()
                search.hits = ()

    def render(self, operations: Mapping[str, int], stale: Iterable[str], visible: Container[str] | None) -> bytes:
        _set_by_api(self._operations, operations)
        _set_by_api(self._stale, dict.fromkeys(stale, 1), zero_for=operations)
        return generate_latest(_View(self._registry, visible))


def _set_by_api(gauge: Gauge, values: Mapping[str, int], zero_for: Iterable[str] = ()) -> None:
    gauge.clear()
    for place, api in enumerate(dict.fromkeys([*values, *zero_for])):
        if place < MAX_API_LABELS or api in values:
            gauge.labels(api if place < MAX_API_LABELS else OTHER_APIS).inc(values.get(api, 0))


@dataclass(slots=True)
class _Search:
    at: float
    hits: tuple[Route, ...]


@dataclass(frozen=True, slots=True)
class _View:
    registry: CollectorRegistry
    visible: Container[str] | None

    def collect(self) -> Iterator[Metric]:
        for family in self.registry.collect():
            shown = copy(family)
            shown.samples = [
                sample
                for sample in family.samples
                if not sample.name.endswith("_created") and self._shows(sample.labels.get("api", ""))
            ]
            yield shown

    def _shows(self, api: str) -> bool:
        return not api or self.visible is None or api in self.visible
