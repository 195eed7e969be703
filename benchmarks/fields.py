"""How often an example sets the optional fields that a request calls for, and how often it sets others."""

from pathlib import Path
from statistics import mean

from specseek.evaluation.indexes import index_specs
from specseek.index import Documents, FieldTrees, Index, open_encoder
from specseek.index.fields import ENTRY_FLAGS
from specseek.labels import read_queries
from specseek.search import FieldQuery
from specseek.search.focus import focus_of
from specseek.search.query import parse_query
from specseek.search.weights import shipped_weights
from specseek.training.wanted_fields import read_wanted_fields

CORPORA = Path(__file__).parents[1] / "corpora"
SETS = {
    "dev": (CORPORA / "agent-queries", "dev.jsonl", "wanted-fields/dev.jsonl"),
    "hard": (CORPORA / "hard-queries", "queries.jsonl", "wanted-fields.jsonl"),
}
ALWAYS_SENT = 1 << ENTRY_FLAGS.index("is_always_sent")


def agree(chosen, label):
    """A field agrees with its parents and children. Two enum values of one field do not."""
    (path, _, value), (other, _, other_value) = chosen.partition("="), label.partition("=")
    if path == other:
        return value == other_value or not (value and other_value)
    return path.startswith(f"{other}.") or other.startswith(f"{path}.")


def outcomes(index, labelled):
    """For each request: whether a wrong field is set, and whether a right one is, or None if it calls for none."""
    trees = {api: FieldTrees(Documents(index.spec(api))) for api in index.apis}
    for wanted in labelled:
        segment, query = index.segment(wanted.api), parse_query(wanted.query)
        position = segment.positions[wanted.method, wanted.path]
        (encoded,) = open_encoder().encode_queries([query.texts])
        used = focus_of(segment, position, FieldQuery(query, encoded.words), shipped_weights(None).focus).used
        # A field that every call has changes nothing, unless a value is chosen for it.
        fixed = {
            path
            for entry, path in trees[wanted.api].paths(position)
            if entry.flags & ALWAYS_SENT and not entry.is_value
        }
        chosen = {".".join(focus.path) + f"={focus.value}" * bool(focus.value) for focus in used} - fixed
        right = [any(agree(each, label) for label in wanted.fields) for each in chosen]
        calls_for_one = any(label not in fixed and not label.startswith("returns:") for label in wanted.fields)
        yield not all(right), any(right) if calls_for_one else None


if __name__ == "__main__":
    print("| set | examples | set a field that was not asked for | of those that call for a field, set one |")
    print("|---|--:|--:|--:|")
    for name, (folder, queries, labels) in SETS.items():
        index = Index.open(index_specs(read_queries(folder / queries), folder / "apis.json").folder)
        wrong, right = zip(*outcomes(index, read_wanted_fields(folder / labels)), strict=True)
        right = [each for each in right if each is not None]
        print(f"| {name} | {len(wrong)} | {mean(wrong):.0%} | {mean(right):.0%} of {len(right)} |")
