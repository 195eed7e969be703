"""Query -> candidates -> scores -> order -> an answer within a token budget.

Terms that this package uses:

- A view is one text that is matched with operations: the whole query, one of its clauses, or a guess.
- A candidate is an operation that retrieval has picked for ranking.
- A signal is one input feature of a fitted model, such as a cosine or a count of shared words.
- A zone is a part of an operation that BM25 counts separately, such as its title or its path.
- A twin is the same operation in another version of an API, or the same RPC action under another HTTP method.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
