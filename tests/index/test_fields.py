"""The trees of an operation's fields."""

from specseek.index import ENTRY_FLAGS, Documents, FieldTrees
from specseek.spec import load_spec
from support import write_spec
from support.shops import body, operation


def test_each_entry_knows_its_ancestors_and_its_kind(tmp_path):
    def holding(**fields):
        return {"properties": fields, "required": list(fields)}

    changes = body(
        ["engine"],
        engine=holding(fuel={"enum": ["DIESEL"]}),
        cabin=holding(seats={"type": "integer"}),
        archived={"type": "boolean", "deprecated": True},
    )
    spec = load_spec(write_spec(tmp_path / "vans.json", {"/vans": {"post": operation("Add", requestBody=changes)}}))
    entries = FieldTrees(Documents(spec)).paths(0)
    described = {
        path: (
            entries[at - entry.up][1],
            entries[at - entry.up_to_top][1],
            " ".join(name for bit, name in enumerate(ENTRY_FLAGS) if entry.flags >> bit & 1),
        )
        for at, (entry, path) in enumerate(entries)
    }
    assert described == {
        "engine": ("engine", "engine", "is_required is_always_sent has_children"),
        "cabin": ("cabin", "cabin", "has_children"),
        "archived": ("archived", "archived", "is_boolean is_deprecated"),
        "engine.fuel": ("engine", "engine", "is_required is_always_sent is_enum has_children"),
        "engine.fuel=DIESEL": ("engine.fuel", "engine", "is_value is_required is_always_sent is_enum"),
        "cabin.seats": ("cabin", "cabin", "is_required is_number"),
    }
