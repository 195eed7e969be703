import bm25s
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from specseek.index.postings import FULL_WEIGHT, K1, B, Postings, rarity
from specseek.index.terms import misspellings, term_of, terms_in, words_in

fields = st.lists(st.integers(0, 12), max_size=8)


@given(st.lists(st.tuples(fields, fields), min_size=1, max_size=12), st.sets(st.integers(0, 14), min_size=1))
def test_each_field_scores_as_bm25s_does(documents, query):
    postings = Postings.build(documents, 2)
    _, places = postings.find(np.array(sorted(query), np.uint32))
    rows, owners = postings.rows(places)
    ours = np.zeros((len(documents), 2))
    weights = postings.weights[rows] / FULL_WEIGHT * rarity(postings.counts[places], len(documents))[owners]
    np.add.at(ours, postings.documents[rows], weights)
    for field in range(2):
        corpus = [[str(term) for term in document[field]] for document in documents]
        theirs = np.zeros(len(documents))
        if any(corpus):
            reference = bm25s.BM25(k1=K1, b=B, method="lucene")
            reference.index(corpus, show_progress=False)
            theirs = reference.get_scores([str(term) for term in query])
        assert np.allclose(ours[:, field], theirs, rtol=0.02, atol=0.01)


def test_spellings_of_an_identifier_share_their_terms():
    assert terms_in("deleteBranchOnMerge") == terms_in("delete_branch_on_merge")
    assert term_of("storageclasses") in terms_in("StorageClass")


def test_chinese_is_cut_into_pairs_and_wide_letters_are_folded():
    assert words_in("获取角色ＡＰＩ") == ["获取", "取角", "角色", "api"]


def test_one_slip_of_any_kind_is_a_near_miss():
    right = set(misspellings("firewall"))
    assert all(right & set(misspellings(word)) for word in ("firwall", "firewalll", "fierwall", "firewoll"))
    assert not right & set(misspellings("fireball_s"))
