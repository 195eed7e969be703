"""Recall and answer size on dev.jsonl: specseek, FastMCP's search and caitlyn-openapi-mcp.

python benchmarks/peers.py [--fresh]

The first run installs the peers and takes several minutes. A peer's answers on a spec are kept in the cache, so a run
that was stopped carries on, and later runs only measure specseek again. `--fresh` asks the peers anew.
"""

import hashlib
import json
import os
import statistics
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

from environments import REQUIREMENTS, peer_python
from specseek.evaluation.indexes import index_specs
from specseek.evaluation.labels import check_labels
from specseek.evaluation.report import build_report
from specseek.evaluation.runs import DEFAULT, Found, Outcome, run_queries
from specseek.labels import Label, read_queries
from specseek.search import Searcher
from specseek.settings import Config, cache_dir
from specseek.snippets import count_tokens

QUERY_SETS = Path(__file__).parents[1] / "corpora" / "agent-queries"
WORKER = Path(__file__).with_name("peers_search.py")
KINDS = ("intent", "field", "zh", "keyword")


def peer_answers(peer, record, texts):
    job = json.dumps([REQUIREMENTS[peer], record.content_hash, texts, WORKER.read_text()])
    saved = cache_dir() / "peers" / "answers" / f"{peer}-{hashlib.sha256(job.encode()).hexdigest()[:16]}.json"
    if "--fresh" in sys.argv or not saved.exists():
        print(f"{peer} on {record.name}", file=sys.stderr)
        saved.parent.mkdir(parents=True, exist_ok=True)
        command = [peer_python(peer), WORKER, peer, record.source.location, saved.with_suffix(".part")]
        environment = {**os.environ, "ENABLE_TELEMETRY": "false", "FASTMCP_LOG_LEVEL": "ERROR"}
        subprocess.run(command, input=json.dumps(texts), text=True, env=environment, stdout=sys.stderr, check=True)
        saved.with_suffix(".part").replace(saved)
    return json.loads(saved.read_bytes())


def main():
    queries = sorted(read_queries(QUERY_SETS / "dev.jsonl"), key=lambda query: query.scope)
    index = index_specs(queries, QUERY_SETS / "apis.json")
    queries = check_labels(queries, index)
    searcher = Searcher(index.folder, config=Config(file=str(index.folder / "specseek.toml")))
    runs = defaultdict(list)
    for peer in REQUIREMENTS:
        for api in sorted(index.apis):
            texts = [query.query for query in queries if query.scope == (api,)]
            for name, answers in peer_answers(peer, index.apis[api], texts).items():
                for answer in answers:
                    hits = [Found(Label(api=api, method=method, path=path)) for method, path in answer["hits"]]
                    runs[name].append(Outcome(hits, latency_ms=0, tokens=count_tokens(answer["text"])))
    runs = {DEFAULT: run_queries(searcher, queries), **runs}
    systems = build_report("dev.jsonl", queries, runs).systems

    ours = systems[DEFAULT].overall.measures
    headings = ["", "recall@1", "recall@5", "recall@10", "MRR", *(f"{kind} @5" for kind in KINDS)]
    headings += ["ours / theirs @1", "ours / theirs @5", "their misses / ours @5", "median tokens for 5 hits"]
    print("| " + " | ".join(headings) + " |\n" + "|---" * len(headings) + "|")
    for name, system in systems.items():
        theirs = system.overall.measures
        figures = [theirs[measure].value for measure in ("recall@1", "recall@5", "recall@10", "mrr")]
        figures += [system.by_kind[kind].measures["recall@5"].value for kind in KINDS]
        ratios = [ours[measure].value / theirs[measure].value for measure in ("recall@1", "recall@5")]
        ratios.append((1 - theirs["recall@5"].value) / (1 - ours["recall@5"].value))
        tokens = statistics.median(outcome.tokens for outcome in runs[name] if outcome.hits)
        cells = [*(f"{figure:.3f}" for figure in figures), *(f"{ratio:.1f}x" for ratio in ratios), f"{tokens:.0f}"]
        print(f"| {'specseek' if name == DEFAULT else name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
