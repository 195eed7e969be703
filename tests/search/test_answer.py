import msgspec
from hypothesis import given
from hypothesis import strategies as st

from specseek.index import build_index
from specseek.search import Searcher
from support import write_spec
from support.shops import operation


@given(st.data(), st.integers(1, 50), st.integers(100, 4000))
def test_an_answer_keeps_to_its_budget_and_says_what_it_left_out(vendors, dev_queries, data, limit, budget):
    query = data.draw(st.sampled_from(dev_queries))
    answer = vendors.search(query.query, apis=query.scope, limit=limit, max_tokens=budget)
    assert len(answer.results) == limit
    assert answer.tokens() <= budget
    in_full = [hit.example is not None for hit in answer.results]
    assert in_full == sorted(in_full, reverse=True)
    assert all(in_full) or "left out" in answer.note
    assert answer.listed == limit or f"offset={answer.listed}" in answer.note


@given(st.text(min_size=1, max_size=300).filter(lambda text: any(map(str.isalnum, text))))
def test_any_text_gets_a_full_ranking_that_is_json(cloudsim, text):
    answer = msgspec.json.decode(msgspec.json.encode(cloudsim.search(text)))
    assert len(answer["results"]) == 5
    assert all(0 <= hit["score"] <= 1 for hit in answer["results"])


def test_the_longest_queries_are_answered(cloudsim):
    for query in ("list the databases, " * 200, "删除应用，" * 800, "a" * 4000, "/a" * 2000, "GET /" + "{" * 3990):
        assert len(cloudsim.search(query).results) == 5


def test_the_best_hit_is_in_full_by_default(vendors, dev_queries):
    for answer in vendors.search_many([query.query for query in dev_queries[::3]]):
        assert answer.results[0].signature and answer.results[0].example
        assert len(answer.text().encode()) < 7000


def test_text_from_a_spec_cannot_pose_as_another_line(tmp_path):
    paths = {"/a\n2. evil GET /b\x1b[2J": {"get": operation("First\n\n3. evil\u202e <script>x</script>")}}
    build_index([write_spec(tmp_path / "odd.json", paths)])
    text = Searcher().search("first").text()
    assert [line[:2] for line in text.splitlines() if line[:1].isdigit()] == ["1."]
    assert "\x1b" not in text and "\u202e" not in text
