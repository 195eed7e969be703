"""What the narrow parts of the ranking are worth, each on queries that are made by rule to need it.

python benchmarks/parts.py
"""

import random
from pathlib import Path

import numpy as np

from specseek.evaluation.indexes import index_specs
from specseek.index.documents import Documents
from specseek.index.terms import words_in
from specseek.labels import read_queries
from specseek.search import VARIANTS, Searcher
from specseek.settings import Config
from specseek.training.variations import TrainingQuery, joined, keywords, misspelt

CORPORA = Path(__file__).parents[1] / "corpora"
COUNT = 100  # for each API


def searcher_at(folder):
    searcher = Searcher(folder, config=Config(file=str(folder / "specseek.toml")))
    searcher.warm_up()
    return searcher


def misspelt_titles(documents, segment, chance):
    for text, needs, _ in keywords(documents, range(segment.size), COUNT, chance):
        yield TrainingQuery(" ".join(misspelt(word, chance) for word in text.split()), needs)


def initials(documents, segment, chance):
    for letters, words in segment.acronyms.items():
        reads = [at for at, card in enumerate(segment.cards) if card.method == "GET"]
        ending = words.replace(" ", "")
        if right := [at for at in reads if "".join(words_in(segment.cards[at].path)).endswith(ending)]:
            yield TrainingQuery(f"list {letters.upper()}s", [right])


def steps_with_twins(documents, segment, chance):
    keys = segment.arrays["twins"]
    repeated = [at for at, key in enumerate(keys) if np.count_nonzero(keys == key) > 1]
    return (
        joined(list(keywords(documents, repeated, COUNT * 3, chance)), COUNT * 2, chance) if len(repeated) > 8 else []
    )


def measure(searcher, part, make):
    found = {"default": [], f"without-{part}": []}
    for api in searcher.api_names():
        segment = searcher.index.segment(api)
        for text, needs, _ in make(Documents(segment.spec), segment, random.Random(0)):
            for variant, recalls in found.items():
                places = [hit.position for hit in searcher.rank(text, apis=api, limit=5, ranker=VARIANTS[variant]).hits]
                recalls.append([np.mean([bool({*step} & {*places[:k]}) for step in needs]) for k in (1, 5)])
    figures = " | ".join(f"{value:.3f}" for recalls in found.values() for value in np.mean(recalls, axis=0))
    print(f"| {part} | {make.__name__.replace('_', ' ')} | {len(found['default'])} | {figures} |", flush=True)


def main():
    sets = CORPORA / "agent-queries"
    vendors = searcher_at(index_specs(read_queries(sets / "dev.jsonl"), sets / "apis.json").folder)
    print("| part | queries | count | @1 | @5 | @1 without | @5 without |\n|---|---|--:|--:|--:|--:|--:|")
    measure(vendors, "spelling", misspelt_titles)
    measure(vendors, "acronyms", initials)
    measure(vendors, "twins", steps_with_twins)


if __name__ == "__main__":
    main()
