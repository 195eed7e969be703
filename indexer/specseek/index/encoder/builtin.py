"""The default encoder: granite-embedding with our adapter, quantised to 8 bits, on onnxruntime."""

from collections.abc import Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from specseek.index.arrays import Array, Floats, map_arrays, widen
from specseek.index.encoder.base import Encoded
from specseek.index.encoder.heads import Heads, field_pieces, field_texts
from specseek.index.encoder.pooled_results import PooledResults
from specseek.index.encoder.prepare import ADAPTER, WEIGHTS, damaged, fingerprint_of, prepared_graph
from specseek.index.encoder.tokens import Tokenizer
from specseek.index.encoder.vocabulary import Vocabulary
from specseek.index.encoder.word_table import WordTable
from specseek.index.fields import Field
from specseek.settings import processors

_FIRST_POSITION = 2  # RoBERTa counts positions from after its padding id
_CHUNK = 16


class BuiltinEncoder:
    """Encodes each text separately. Quantisation ranges are per run, so texts in a batch would affect each other."""

    model: str | None = None

    def __init__(self, adapter: Path = ADAPTER) -> None:
        self.fingerprint = fingerprint_of(adapter)
        self._adapter = adapter
        self._pool = ThreadPoolExecutor(processors(), thread_name_prefix="encoder")
        # Queries have their own threads. Otherwise they would wait behind a spec that is being indexed. The searching
        # thread also encodes, so this pool leaves one processor for it.
        self._query_pool = ThreadPoolExecutor(max(1, processors() - 1), thread_name_prefix="query-encoder")
        self._loading: Future[_Network] | None = None

    def warm_up(self) -> None:
        if self._loading is None or (self._loading.done() and self._loading.exception()):
            self._loading = self._pool.submit(_Network, prepared_graph(self._adapter, self.fingerprint), self._adapter)

    def load_whole(self) -> None:
        self._network().load_vocabulary()

    def encode_queries(self, queries: Sequence[Sequence[str]], guesses: Sequence[str] = ()) -> Sequence[Encoded]:
        network = self._network()
        tokenizer = network.tokenizer_for(chain(*queries, guesses))
        jobs = [partial(network.query, tokenizer.query(clauses)) for clauses in queries]
        jobs += [partial(network.guess, *tokenizer.query([text])) for text in guesses]
        if len(jobs) == 1:
            return [jobs[0](network.parallel)]
        return PooledResults([partial(job, network.serial) for job in jobs], self._query_pool)

    def encode_documents(self, texts: Sequence[str]) -> Generator[Floats]:
        network = self._network()
        tokens = list(map(network.tokenizer_for(texts).document, texts))
        chunks = [self._pool.submit(network.documents, tokens[at : at + _CHUNK]) for at in range(0, len(texts), _CHUNK)]
        results = _in_order(chunks)
        next(results)  # start the generator, so that closing it cancels the chunks
        return results

    def encode_fields(self, fields: Sequence[Field]) -> Array:
        network, texts = self._network(), field_texts(fields)
        pieces = field_pieces(fields, texts, network.tokenizer_for(texts.values()))
        return network.heads.fields(pieces, np.array([field.is_output for field in fields]))

    def _network(self) -> "_Network":
        self.warm_up()
        assert self._loading is not None
        return self._loading.result()


def _in_order(chunks: list[Future[Floats]]) -> Generator[Floats]:
    try:
        yield np.empty(0, np.float32)
        for chunk in chunks:
            yield chunk.result()
    finally:
        for chunk in chunks:
            chunk.cancel()


class _Network:
    def __init__(self, graph: Path, adapter: Path) -> None:
        self._graph = graph
        self._whole: Tokenizer | None = None
        try:
            self._vocabulary = Vocabulary(graph.parent)
            weights = map_arrays(graph.with_name(WEIGHTS))
        except (RuntimeError, ValueError, LookupError) as error:
            raise damaged(error) from error
        words = weights["embeddings.word_embeddings.weight"]
        self._words, self.heads = WordTable(words), Heads(map_arrays(adapter), words)
        self._positions = widen(weights["embeddings.position_embeddings.weight"][_FIRST_POSITION:])
        self._positions += widen(weights["embeddings.token_type_embeddings.weight"][0])

    @cached_property
    def serial(self) -> Any:
        """For many texts: one CPU core for each."""
        return self._session(1)

    @cached_property
    def parallel(self) -> Any:
        """For a single text, with low latency."""
        return self._session(min(processors(), 4))

    def load_vocabulary(self) -> None:
        try:
            self._whole = self._whole or Tokenizer.whole(self._graph.parent)
        except RuntimeError as error:
            raise damaged(error) from error

    def tokenizer_for(self, texts: Iterable[str]) -> Tokenizer:
        return self._whole or Tokenizer(*self._vocabulary.covering(" ".join(texts)))

    def documents(self, texts: Sequence[list[int]]) -> Floats:
        return np.vstack([self._run(tokens, 1, self.serial)[0] for tokens in texts])

    def query(self, windows: list[list[int]], session: Any) -> Encoded:
        return self.heads.query(windows, [self._run(tokens, len(tokens), session) for tokens in windows])

    def guess(self, tokens: list[int], session: Any) -> Encoded:
        return self.heads.guess(self._run(tokens, 1, session)[0])

    def _run(self, tokens: list[int], wanted: int, session: Any) -> tuple[Floats, Floats]:
        """The graph's outputs for the first `wanted` tokens."""
        pieces, positions = self._words.rows(tokens)[None], self._positions[None, : len(tokens)]
        vectors, words = session.run(None, {"pieces": pieces, "positions": positions, "marks": np.arange(wanted)})
        return vectors[0], words[0]

    def _session(self, threads: int) -> Any:
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        # the graph is already optimised
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.enable_mem_pattern = False  # it would cache a memory plan for every text length
        options.add_session_config_entry("session.force_spinning_stop", "1")
        try:
            return onnxruntime.InferenceSession(self._graph, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # onnxruntime's errors have no common base class
            raise damaged(error) from error
