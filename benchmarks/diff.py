"""How often `specseek diff` agrees with oasdiff, and how long it and `specseek check` take as whole processes.

python benchmarks/diff.py [FOLDER]

FOLDER has oasdiff's verdicts on its own test specs in `cases.jsonl`. The default is ../shared/data/breaking-changes.
"""

import json
import os
import sys
import tempfile
from pathlib import Path

from plain import GURU, SPECS
from processes import SPECSEEK, median_run, timed
from specseek.freshness import diff_specs
from specseek.spec import load_spec

TARGET_SECONDS = 2


def agreement(folder):
    cases = [json.loads(line) for line in (folder / "cases.jsonl").read_text(encoding="utf-8").splitlines()]
    print("| oasdiff's verdict | cases | specseek agrees |\n|---|---|---|")
    for label, breaking in (("breaking", True), ("harmless", False)):
        chosen = [case for case in cases if case["breaking"] is breaking]
        diffs = [diff_specs(load_spec(folder / case["base"]), load_spec(folder / case["revision"])) for case in chosen]
        agreed = sum(bool(diff.at_least("breaking")) is breaking for diff in diffs)
        print(f"| {label} | {len(chosen)} | {agreed} ({agreed / len(chosen):.0%}) |")


def edited_stripe(path, every):
    """Retypes one string field in every `every`-th schema."""
    document = json.loads(SPECS["stripe"].read_bytes())
    for schema in list(document["components"]["schemas"].values())[::every]:
        for field in [each for each in schema.get("properties", {}).values() if each.get("type") == "string"][:1]:
            field["type"] = "integer"
    path.write_text(json.dumps(document), encoding="utf-8")
    return path


def diff_times(scratch):
    enterprise = GURU / "github.com"
    pairs = {
        "GitHub Enterprise 3.7 to 3.8": (enterprise / "ghes-3.7.json", enterprise / "ghes-3.8.json"),
        "GitHub Enterprise 2.18 to 3.8": (enterprise / "ghes-2.18.json", enterprise / "ghes-3.8.json"),
        "Stripe, a few schemas edited": (SPECS["stripe"], edited_stripe(scratch / "few.json", 100)),
        "Stripe, every schema edited": (SPECS["stripe"], edited_stripe(scratch / "all.json", 1)),
    }
    print(f"\n| `specseek diff --json` | changes | seconds | MB | {TARGET_SECONDS} s target / time |")
    print("|---|---|---|---|---|")
    for label, sides in pairs.items():
        seconds, megabytes, output = median_run(*SPECSEEK, "diff", *sides, "--json", statuses=(0, 1))
        count = len(json.loads(output)["changes"])
        print(f"| {label} | {count} | {seconds:.2f} | {megabytes:.0f} | {TARGET_SECONDS / seconds:.1f} |")


def check_times():
    timed(*SPECSEEK, "index", f"github={SPECS['github']}")
    print("\n| `specseek check` on GitHub | seconds | MB |\n|---|---|---|")
    for label, options in (("sources alone", ["--no-health"]), ("with health", [])):
        spent = median_run(*SPECSEEK, "check", *options)
        print(f"| {label} | {spent.seconds:.2f} | {spent.megabytes:.0f} |")


if __name__ == "__main__":
    agreement(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[2] / "shared/data/breaking-changes")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["SPECSEEK_HOME"] = folder
        diff_times(Path(folder))
        check_times()
