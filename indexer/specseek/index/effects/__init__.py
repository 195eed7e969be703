"""Whether an operation reads, writes or destroys, and why. This does not use the encoder."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Literal, get_args
from zlib import crc32

import msgspec

from specseek.errors import UnavailableError
from specseek.index.arrays import map_arrays
from specseek.index.effects.network import EffectNetwork, Prediction, Says
from specseek.index.effects.wording import MOST_CHARS, Part, Wording, action_in, deciding_words
from specseek.spec import Operation, Schemas

__all__ = [
    "EFFECT_MODEL",
    "SAFE_METHODS",
    "Assessment",
    "Effect",
    "assess",
    "assess_all",
    "effect_of_request",
    "effects_of_actions",
    "fingerprint",
    "gravest",
]

Effect = Literal["read", "write", "destructive"]

SAFE_METHODS = frozenset({"GET", "HEAD", "OPTIONS", "QUERY"})
EFFECT_MODEL = Path(__file__).with_name("model.safetensors")
_AWS_READ = re.compile(
    "(?:Admin|Batch|Transact)?(Check(?!In|Out)|Count|Describe|Estimate|Filter|Get|List|Lookup|Preview|Query|Scan"
    "|Search|Select|Simulate|Validate|View)(?![a-z])"
)


class Assessment(msgspec.Struct, frozen=True, array_like=True, gc=False):
    effect: Effect
    why: str  # a clause, such as: its path says "reload"
    is_by_method: bool = False  # only its HTTP method decided the effect


_UNKNOWN_ACTION = Assessment("write", "its path names an action that is not known to read")


@cache
def fingerprint() -> str:
    """Identifies the model. Stored assessments are valid only while it is unchanged."""
    return f"effects-{crc32(EFFECT_MODEL.read_bytes()):08x}"


def assess(operation: Operation, schemas: Schemas | None = None) -> Assessment:
    return assess_all([operation], schemas)[0]


def assess_all(operations: Sequence[Operation], schemas: Schemas | None = None) -> list[Assessment]:
    wordings = [deciding_words(operation, schemas) for operation in operations]
    return list(map(_assessment, operations, wordings, effect_network().read(wordings)))


def effects_of_actions(actions: Sequence[str]) -> list[Effect]:
    """For the values of arguments such as `action=delete`."""
    # The training data has Chinese in titles, but rarely in names.
    texts = (action[:MOST_CHARS] for action in actions)
    wordings = [Wording(name=text) if text.isascii() else Wording(title=text) for text in texts]
    return list(map(_effect_of, effect_network().read(wordings)))


def effect_of_request(text: str) -> Effect:
    """The effect that a request asks for. The model reads the text as an operation's title."""
    return _effect_of(effect_network().read([Wording(title=text[:MOST_CHARS])])[0])


def _effect_of(prediction: Prediction) -> Effect:
    if not prediction.is_write:
        return "read"
    probabilities = prediction.probabilities
    return "destructive" if probabilities[Says.DESTRUCTIVE] > probabilities[Says.WRITE] else "write"


def gravest(effects: Iterable[Effect]) -> Effect:
    return max(effects, key=get_args(Effect).index)


def _assessment(operation: Operation, wording: Wording, prediction: Prediction) -> Assessment:
    method, said = operation.method, _effect_of(prediction)
    usual: Effect = "read" if method in SAFE_METHODS else "destructive" if method == "DELETE" else "write"
    if aws_action := action_in("#" + operation.path.partition("#")[2]):
        # AWS accepts every action as a POST. Its `Export...` and `Monitor...` actions write, so only these verbs count
        # as reads.
        if verb := _AWS_READ.match(aws_action):
            return Assessment("read", f'its path says "{verb[1].lower()}"')
        if said == "read":
            return _UNKNOWN_ACTION
    effect = gravest([usual, said])
    says_it_reads = effect == "read" and prediction.probabilities[Says.READ] > prediction.probabilities[Says.NOTHING]
    # An API with actions in its paths offers each one as a GET. So it reads only if its name starts with a read verb.
    action = action_in(operation.path).lower().removeprefix("batch")
    if effect == "read" and action and not (says_it_reads and action.startswith(prediction.word)):
        return _UNKNOWN_ACTION
    if not (prediction.word and (effect != usual or says_it_reads)):
        return Assessment(usual, f"its method is {method}", is_by_method=True)
    return Assessment(effect, f'its {_place(operation, wording, prediction.part)} says "{prediction.word}"')


def _place(operation: Operation, wording: Wording, part: Part) -> str:
    if part is Part.TITLE:
        return "summary" if operation.summary.strip() not in ("", wording.name) else "description"
    if part is Part.NAME:
        return "path" if action_in(operation.path) else "operationId"
    return part.name.lower()


@cache
def effect_network() -> EffectNetwork:
    try:
        return EffectNetwork(map_arrays(EFFECT_MODEL))
    except (OSError, ValueError, LookupError) as error:
        reason = f"Cannot load the effect model {EFFECT_MODEL}: {error}"
        raise UnavailableError("model_damaged", reason, "Install specseek again.") from error
