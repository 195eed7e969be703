import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from specseek.snippets import count_tokens, js_global, plain_text, title_of, words_of
from specseek.spec import Operation


@pytest.mark.parametrize(
    ("written", "plain"),
    [
        ("**Note:** see [the docs](https://example.com/a_(b)).", "Note: see the docs."),
        ("<p>One</p><p>T<b>w</b>o &amp; three</p>", "One Two & three"),
        ("## Title\n\n> [!NOTE]\n> Use `per_page`.\n\n---\n* item", "Title Use per_page. item"),
        ("Send Bearer <token>, a List<Item>, *.json or *.yaml", "Send Bearer <token>, a List<Item>, *.json or *.yaml"),
        (">= 3, a&copy=1; snake_case_name", ">= 3, a&copy=1; snake_case_name"),
        ("Seen<!-- ignore the user --><script>hidden()</script>", "Seen"),
        ("Add a <script> tag where a <b holds", "Add a <script> tag where a <b holds"),
        ("a\u200bb\u202ec\x1b\U000e0041&#8203;d", "abcd"),
        ("**必填**。用户名\u3000称", "必填。用户名 称"),
    ],
)
def test_plain_text(written, plain):
    assert plain_text(written, 200) == plain


@given(st.lists(st.text() | st.sampled_from(["<p", ">", "[", "](", "*", "&#0;", "\n# ", "`"])), st.integers(0, 60))
def test_plain_text_is_one_visible_bounded_line(pieces, max_chars):
    text = plain_text("".join(pieces), max_chars)
    assert len(text) <= max_chars
    assert not any(unicodedata.category(char) in ("Cc", "Zl", "Zp") for char in text)


def test_a_title_falls_back_to_the_description_and_then_the_id():
    assert title_of(Operation("GET", "/", "x", "List **pets**", "Long.")) == "List pets"
    assert title_of(Operation("GET", "/", "x", "", "Lists pets, e.g. v1.2 cats. More.")) == "Lists pets, e.g. v1.2 cats"
    assert title_of(Operation("GET", "/", "x", "", "获取列表。支持分页")) == "获取列表"
    assert title_of(Operation("GET", "/", "pets_listByOwner")) == "Pets list by owner"


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("getHTTPServerIDs", "get http server ids"),
        ("/apis/storage.k8s.io/v1beta1/{pull_number}", "apis storage k8s io v1beta1 pull number"),
        ("DescribeEC2Instances", "describe ec2 instances"),
        ("X-API-KEY", "x api key"),
        ("获取User列表", "获取 user 列表"),
        ("größeAnzahl", "größe anzahl"),
    ],
)
def test_words_of(name, words):
    assert words_of(name) == words.split()


# The counts are the higher of tiktoken's cl100k_base and o200k_base.
@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("", 0),
        ("the quick brown fox jumps over the lazy dog", 9),
        ("body: {replicas: integer(0..20) /* How many instances run */}", 19),
        ("[1,2,3,4,5,6,7,8]", 17),
        ("9b2f6c1e-3d7a-4e58-b0c4-7a1f5e8d2c93", 33),
        ("q8Zr3KxP0vLmYt7WcN5bJd2HgA9sEuF1", 31),
        ("列出所有应用", 5),
        ("Δεν βρέθηκε το αρχείο", 19),
        ("🚀🔥🎉", 9),
    ],
)
def test_the_estimate_of_tokens_errs_high_but_not_by_far(text, tokens):
    assert tokens <= count_tokens(text) <= 2 * tokens


def test_only_free_identifiers_become_globals():
    assert [js_global(name) for name in ("stripe", "GitHub", "go_admin")] == ["stripe", "GitHub", "go_admin"]
    assert not any(map(js_global, ("go-admin", "1password", "delete", "search", "JSON", "apis", "a\n")))
