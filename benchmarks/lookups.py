"""How many look-up hints are right, and how many ids get one. corpora/lookups/README.md has the method.

python benchmarks/lookups.py score [--json]
python benchmarks/lookups.py coverage [--parts N...]
python benchmarks/lookups.py draw [--parts N...] --seed N [--unlike FILE...] [--by-name] [--count N] [--per-spec N]
"""

import argparse
import json
import random
import shutil
import statistics
import tempfile
from collections import Counter, defaultdict
from pathlib import Path
from zlib import crc32

from plain import GURU
from specseek.errors import SpecseekError
from specseek.index.documents import Documents
from specseek.index.effects import assess_all
from specseek.index.lookups.likely import likely_lookups
from specseek.index.lookups.sure import sure_lookups
from specseek.spec import load_spec
from specseek.spec.urls import TEMPLATE

ROOT = Path(__file__).parents[1]
LABELS = ROOT / "corpora" / "lookups"
SHARED = ROOT.parent / "shared" / "data"
PARTS = 4
FROM_A_VENDOR = 8
MANY_SERVICES = ("amazonaws.com", "azure.com", "googleapis.com")


def file_of(name):
    folder, _, rest = name.partition("/")
    return {"guru": GURU, "shared": SHARED}[folder] / rest


def vendor_of(name):
    return name.split("/")[1].removesuffix(".json") if name.startswith("guru/") else name


def group_of(name):
    """A vendor is in one part, so that no version of a spec is in another. The large clouds go by service."""
    vendor = vendor_of(name)
    return f"{vendor}/{Path(name).stem.split('-')[0]}" if vendor in MANY_SERVICES else vendor


def labels_in(file):
    return [json.loads(line) for line in file.read_text(encoding="utf-8").splitlines()]


def guru_specs(parts):
    names = (f"guru/{file.relative_to(GURU).as_posix()}" for file in GURU.rglob("*.json") if file.name != "_index.json")
    return sorted(name for name in names if crc32(group_of(name).encode()) % PARTS in parts)


def shared_specs():
    files = [*(SHARED / "specs").iterdir(), *(SHARED / "hard-queries" / "specs").iterdir()]
    return sorted(f"shared/{file.relative_to(SHARED).as_posix()}" for file in files)


def load(name):
    if not name.endswith(".tar.gz"):
        return load_spec(file_of(name), validate=False)
    with tempfile.TemporaryDirectory() as folder:
        shutil.unpack_archive(file_of(name), folder, filter="data")
        return load_spec(next(Path(folder).glob("*/*.yaml")), validate=False)


def links_in(name):
    """The routes, the links by names alone and the sure links. A link is operation, parameter and provider."""
    try:
        spec = load(name)
    except SpecseekError:
        return [], set(), set()
    documents = Documents(spec)
    routes = [operation.route for operation in documents.operations]
    effects = [each.effect for each in assess_all(documents.operations, spec.schemas)]
    by_name, sure = (
        {(routes[each.consumer], each.parameter, routes[each.provider]) for each in found}
        for found in (likely_lookups(documents), sure_lookups(documents, effects))
    )
    return routes, by_name, sure


def draw(arguments):
    """Lines to label: from each shared spec, then from APIs.guru specs in random order, those with no label first."""
    chance, taken = random.Random(arguments.seed), Counter()
    earlier = [line for file in arguments.unlike for line in labels_in(file)]
    seen_specs = {line["spec"] for line in earlier}
    seen = {(line["spec"], line["operation"], line["parameter"]) for line in earlier}
    names = guru_specs(arguments.parts)
    for name in [*shared_specs(), *sorted(chance.sample(names, len(names)), key=seen_specs.__contains__)]:
        room = min(arguments.per_spec, FROM_A_VENDOR - taken[vendor_of(name)], arguments.count - taken.total())
        links = sorted(links_in(name)[1 if arguments.by_name else 2]) if room else []
        links = [link for link in links if (name, *link[:2]) not in seen]
        for operation, parameter, provider in chance.sample(links, min(room, len(links))):
            taken[vendor_of(name)] += 1
            line = {"spec": name, "operation": operation, "parameter": parameter, "provider": provider, "right": None}
            print(json.dumps(line, ensure_ascii=False))


def score(arguments):
    by_spec, counts = defaultdict(list), defaultdict(Counter)
    for file in sorted(LABELS.glob("*.jsonl")):
        for line in labels_in(file):
            by_spec[line["spec"]].append((file.stem, line))
    for name, lines in by_spec.items():
        sure = links_in(name)[2]
        hinted = {link[:2] for link in sure}
        for sample, line in lines:
            link, right = (line["operation"], line["parameter"], line["provider"]), line["right"]
            counts[sample].update(labelled=1, right=int(right), sure=int(link in sure))
            counts[sample].update(
                right_and_sure=int(right and link in sure), right_and_hinted=int(right and link[:2] in hinted)
            )
    if arguments.json:
        print(json.dumps(counts))
        return
    print("| sample | links | right | sure today | of those, right | right links whose parameter has a hint |")
    print("|---|--:|--:|--:|--:|--:|")
    for sample, count in counts.items():
        shares = (
            ("right", "labelled"),
            ("sure", "labelled"),
            ("right_and_sure", "sure"),
            ("right_and_hinted", "right"),
        )
        cells = (f"{count[some]} ({count[some] / count[whole]:.1%})" for some, whole in shares)
        print(f"| {sample} | {count['labelled']} | {' | '.join(cells)} |")


def coverage(arguments):
    """Each vendor counts the same, or three clouds would decide the figure."""
    counts = defaultdict(Counter)
    for name in [*shared_specs(), *guru_specs(arguments.parts)]:
        routes, *found = links_in(name)
        in_paths = {(route, value) for route in routes for value in TEMPLATE.findall(route)}
        count = counts[vendor_of(name)]
        count.update(values=len(in_paths), operations=len(routes))
        for kind, links in zip(("by name", "sure"), found, strict=True):
            hinted = {link[:2] for link in links}
            count.update({(kind, "path"): len(hinted & in_paths), (kind, "other"): len(hinted - in_paths)})
    vendors = [count for count in counts.values() if count["values"]]
    print(f"{len(vendors)} vendors have {sum(count['values'] for count in vendors)} path parameters.\n")
    print(
        "| links | path parameters with one | mean of the vendors' shares | other inputs with one |\n|---|--:|--:|--:|"
    )
    total = sum(counts.values(), Counter())
    for kind in ("by name", "sure"):
        mean = statistics.mean(count[kind, "path"] / count["values"] for count in vendors)
        print(f"| {kind} | {total[kind, 'path']} | {mean:.1%} | {total[kind, 'other']} |")


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("job", choices=["score", "coverage", "draw"])
    parser.add_argument("--parts", type=int, nargs="+", choices=range(PARTS), default=[2, 3])
    parser.add_argument("--unlike", type=Path, nargs="+", default=[], help="leave out what these files have labelled")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=350)
    parser.add_argument("--per-spec", type=int, default=4)
    parser.add_argument("--by-name", action="store_true", help="draw from the links that names alone give")
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    {"score": score, "coverage": coverage, "draw": draw}[arguments.job](arguments)


if __name__ == "__main__":
    main()
