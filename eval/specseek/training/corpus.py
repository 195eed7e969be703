"""Reads the training queries with their specs, and decides which APIs are held out from the adapter."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

from specseek.errors import InputError
from specseek.evaluation import sources_in
from specseek.labels import ApiPhrases, LabelledQuery, read_phrases, read_queries
from specseek.training.wanted_fields import WantedFields, read_wanted_fields

_ONE_HELD_OUT_IN = 7


class TrainingApi(NamedTuple):
    name: str
    spec: str
    queries: list[LabelledQuery]
    phrases: ApiPhrases | None = None
    wanted_fields: Sequence[WantedFields] = ()

    @property
    def is_held_out(self) -> bool:
        """The ranker is trained on these. The adapter has not seen them, just as it has not seen a user's API."""
        return crc32(self.name.encode()) % _ONE_HELD_OUT_IN == 0


def spanning_tasks(folder: Path) -> list[LabelledQuery]:
    """Reads `across-apis.jsonl`: tasks for the ranker that need several of its APIs."""
    return read_queries(path) if (path := folder / "across-apis.jsonl").exists() else []


def training_apis(folder: Path) -> list[TrainingApi]:
    """Reads `train*.jsonl`, the phrases and the wanted fields. It refuses an API that a `dev*.jsonl` tests."""
    queries: dict[str, list[LabelledQuery]] = defaultdict(list)
    for path in sorted(folder.glob("train*.jsonl")):
        for query in read_queries(path):
            if len(query.scope) != 1:
                raise InputError("bad_scope", f"{query.place}: a training query has one API.", "Fix its `scope`.")
            queries[query.scope[0]].append(query)
    if not queries:
        action = "Give the folder corpora/agent-queries of a checkout."
        raise InputError("no_training_data", f"{folder} holds no train*.jsonl.", action)
    measured = {api for path in folder.glob("dev*.jsonl") for query in read_queries(path) for api in query.scope}
    if both := sorted(measured & queries.keys()):
        reason = f"{both[0]} has both training queries and test queries."
        raise InputError("trained_on_test", reason, "Take its queries out of the training files.")
    specs = sources_in(folder / "apis.json", set(queries))
    if unknown := sorted(queries.keys() - specs.keys()):
        raise InputError("unknown_api", f"apis.json names no spec for {unknown[0]}.", "Add it there.")
    phrases = read_phrases(path) if (path := folder / "phrases.toml").exists() else {}
    wanted = read_wanted_fields(folder / "wanted-fields" / "train.jsonl")
    return [
        TrainingApi(name, specs[name], queries[name], phrases.get(name), [each for each in wanted if each.api == name])
        for name in sorted(queries)
    ]
