"""Reads the labelled operations of corpora/effects, and decides which are held out from training."""

import csv
import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

from specseek.corpus import corpus_dir
from specseek.errors import InputError, UnavailableError
from specseek.spec import Operation

_ONE_HELD_OUT_IN = 4
# APIs that other benchmarks and the tests use. They are never labelled or trained on.
_RESERVED = re.compile(
    r"(?:atlassian|box|digitalocean|docker|etherpad|gitea|github|gsmtasks|ix-api|jira|kubernetes|linode|netlify|noosh|"
    r"slack|spotify|stripe|tfl|twilio|tyk|xtrf)\.|amazonaws\.com/ec2|googleapis\.com/calendar"
)


class SyntheticOperation(NamedTuple):
    """A GET of an invented system."""

    system: str
    effect: str
    path: str
    operation_id: str
    summary: str
    description: str = ""

    @property
    def operation(self) -> Operation:
        return Operation("GET", self.path, self.operation_id, self.summary, self.description)


def provider_of(spec: str) -> str:
    """`visma.com.json` and `visma.net.json` have the same provider, and so do an API and its demo."""
    return spec.partition(".")[0].removesuffix("demo")


def is_held_out(provider: str) -> bool:
    return crc32(provider.encode()) % _ONE_HELD_OUT_IN == 2


def usable_specs() -> list[str]:
    """The files of APIs.guru that are not reserved."""
    folder = corpus_dir()
    if not folder.is_dir():
        raise UnavailableError("spec_missing", "The APIs.guru specs are not here.", "Run `specseek corpus`.")
    names = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*.json"))
    return [name for name in names if not _RESERVED.match(name) and not name.startswith("_")]


def real_labels(folder: Path) -> dict[str, dict[str, str]]:
    """Spec -> an operation's route -> its effect, or `unclear`."""
    labels: dict[str, dict[str, str]] = defaultdict(dict)
    for row in rows_of(folder / "real.tsv"):
        labels[row["spec"]][f"{row['method']} {row['path']}"] = row["effect"]
    return dict(labels)


def written_labels(folder: Path, name: str = "written.tsv") -> list[SyntheticOperation]:
    return [SyntheticOperation(**row) for row in rows_of(folder / name)]


def all_written(folder: Path) -> list[SyntheticOperation]:
    """All synthetic operations except the check set. It includes those of held-out systems."""
    return written_labels(folder) + written_labels(folder, "training.tsv")


def rows_of(path: Path) -> list[dict[str, str]]:
    if not path.is_file():
        raise InputError("no_training_data", f"{path} is missing.", "Give the folder corpora/effects of a checkout.")
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
