import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from specseek.errors import NotFoundError
from specseek.snippets import count_tokens
from specseek.store.truncation import fit, read_on
from support.lab import AGENT, OTHER_AGENT, call

texts = st.builds(lambda text, times: text * times, st.text('ab中😀"\\/~\n', max_size=6), st.sampled_from([1, 9, 200]))
values = st.recursive(
    st.none() | st.integers() | texts,
    lambda parts: (
        st.builds(lambda items, times: items * times, st.lists(parts, max_size=4), st.sampled_from([1, 6]))
        | st.dictionaries(st.text("ab/~中", max_size=4), parts, max_size=8)
    ),
    max_leaves=12,
)


def tokens_of(value):
    return count_tokens(msgspec.json.encode(value).decode())


def restored(whole, shown, cuts, budget, base="", start=0):
    """Follow every handle, and put the pieces back together."""
    assert tokens_of(shown) <= budget
    root = [msgspec.json.decode(msgspec.json.encode(shown))]
    for cut in cuts:
        holder, key = root, 0
        for depth, token in enumerate(cut.at.removeprefix(base).split("/")[1:]):
            holder = holder[key]
            name = token.replace("~1", "/").replace("~0", "~")
            key = int(name) - (0 if depth else start) if isinstance(holder, list) else name
        rest = restored(whole, *read_on(whole, cut.handle, budget), budget, cut.at, cut.shown)
        assert len(rest) == cut.total - cut.shown
        holder[key] = holder[key] | rest if isinstance(rest, dict) else holder[key] + rest
    return root[0]


@given(values, st.sampled_from([200, 700]))
def test_a_cut_keeps_to_the_budget_and_loses_nothing(value, budget):
    assert restored(value, *fit(value, budget, "run_1"), budget) == value


def test_small_members_survive_beside_a_large_one():
    shown, [cut] = fit({"items": [{"n": n} for n in range(5000)], "next": "abc", "total": 5000}, 500, "run_1")
    assert (shown["next"], shown["total"]) == ("abc", 5000)
    assert shown["items"] == [{"n": n} for n in range(cut.shown)] and cut.shown > 20
    assert (cut.at, cut.unit, cut.total) == ("/items", "items", 5000)


@pytest.mark.parametrize("handle", ["", "run_1", "run_1.7:0", "run_1.0.0:0", "run_1:9", "run_1:-1"])
def test_a_wrong_handle_is_named(handle):
    with pytest.raises(NotFoundError, match="names no part"):
        read_on([1], handle, 200)


@pytest.mark.anyio
async def test_the_rest_is_read_without_running_again_and_by_its_caller_alone(bench):
    executor = bench.executor()
    run = await executor.execute(f"await {call('lab', 'GET', '/slow/1')}; [...Array(9000).keys()]", AGENT)
    assert tokens_of(run.result) <= 6000 and "cut" in run.note
    with pytest.raises(NotFoundError):
        await executor.read(run.cut[0].handle, OTHER_AGENT)
    items = run.result
    while run.cut:
        run = await bench.executor().read(run.cut[0].handle, AGENT, max_tokens=20_000)
        items += run.result
    assert items == list(range(9000)) and len(bench.received()) == 1
