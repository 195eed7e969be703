"""Writes labels and rankings in the format of trec_eval.

trec_eval cannot express equally right operations. So each step is one relevant document, named after its first
label, and the best-ranked operation of a step gets that name in a run. Its recall is then the same as ours.
"""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import quote

from specseek.evaluation.runs import DEPTH, Outcome, step_ranks
from specseek.labels import Label, LabelledQuery
from specseek.settings import write_texts


def judged(query: LabelledQuery) -> list[str]:
    """The relevant documents, one for each step."""
    names: list[str] = []
    for number, step in enumerate(query.needs, 1):
        name = _document(step[0])
        names.append(f"{name}~step{number}" if name in names else name)
    return names


def ranked(query: LabelledQuery, outcome: Outcome) -> list[str]:
    steps = judged(query)
    names = [name + "~again" * (name in steps) for name in (_document(hit.operation) for hit in outcome.hits[:DEPTH])]
    for name, rank in reversed(list(zip(steps, step_ranks(query, outcome), strict=True))):
        if rank:
            names[rank - 1] = name
    return names


def write_trec(folder: Path, queries: Sequence[LabelledQuery], runs: Mapping[str, Sequence[Outcome]]) -> None:
    """`qrels.txt`, and `NAME.run` for each ranking. Scores fall with the rank, since trec_eval sorts by them."""
    lines = [f"{_token(query.id)} 0 {name} 1\n" for query in queries for name in judged(query)]
    texts = {folder / "qrels.txt": "".join(lines)}
    for system, outcomes in runs.items():
        tag = re.sub(r"[^\w.-]+", "_", system)
        lines = [
            f"{_token(query.id)} Q0 {name} {rank} {len(outcome.hits) - rank + 1} {tag}\n"
            for query, outcome in zip(queries, outcomes, strict=True)
            for rank, name in enumerate(ranked(query, outcome), 1)
        ]
        texts[folder / f"{tag}.run"] = "".join(lines)
    write_texts(texts)


def _document(label: Label) -> str:
    return _token(f"{label.api}:{label.method}:{label.path}")


def _token(text: str) -> str:
    return quote(text, safe=":/{}#?=&@+,")
