"""The default encoder: granite-embedding with our adapter, in 8 bits on onnxruntime."""

import os
from collections.abc import Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property, partial
from itertools import chain, count
from pathlib import Path
from typing import Any

import numpy as np

from specseek.index.arrays import Floats, map_arrays, widen
from specseek.index.encoder.prepare import ADAPTER, WEIGHTS, damaged, fingerprint_of, prepared_graph
from specseek.index.encoder.tokens import MARK, Tokenizer
from specseek.index.encoder.vocabulary import Vocabulary

_FIRST_POSITION = 2  # RoBERTa counts positions from after its padding id
_CHUNK = 16
_CALLS_OF_A_COMMAND = 3  # the query, again with its acronyms spelt out, and the taught phrases


def processors() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class BuiltinEncoder:
    """Each text runs by itself: 8-bit ranges are taken per run, so in a batch a vector would depend on the others."""

    model: str | None = None

    def __init__(self, adapter: Path | None = ADAPTER) -> None:
        self.fingerprint = fingerprint_of(adapter)
        self._adapter = adapter
        self._pool = ThreadPoolExecutor(processors(), thread_name_prefix="encoder")
        # Queries have threads of their own, or they would queue behind a whole spec that is being indexed.
        self._query_pool = ThreadPoolExecutor(processors(), thread_name_prefix="query-encoder")
        self._loading: Future[_Network] | None = None
        self._calls = count()

    def warm_up(self) -> None:
        if self._loading is None or (self._loading.done() and self._loading.exception()):
            self._loading = self._pool.submit(_Network, prepared_graph(self._adapter, self.fingerprint))

    def encode_queries(self, queries: Sequence[Sequence[str]]) -> list[Floats]:
        network = self._network()
        # A command asks once, and a service goes on asking.
        is_early = next(self._calls) < _CALLS_OF_A_COMMAND
        tokenizer = network.tokenizer_for(chain.from_iterable(queries)) if is_early else network.whole_tokenizer
        windows = map(tokenizer.query, queries)
        if len(queries) == 1:
            return [network.query(next(windows), network.parallel)]
        return list(self._query_pool.map(partial(network.query, session=network.serial), windows))

    def encode_documents(self, texts: Sequence[str]) -> Generator[Floats]:
        network = self._network()
        tokens = list(map(network.tokenizer_for(texts).document, texts))
        chunks = [self._pool.submit(network.documents, tokens[at : at + _CHUNK]) for at in range(0, len(texts), _CHUNK)]
        results = _in_order(chunks)
        next(results)  # now started, so that closing it cancels the chunks
        return results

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


def _unit(vectors: Floats) -> Floats:
    vectors /= np.sqrt((vectors * vectors).sum(axis=1, keepdims=True))
    return vectors


class _Network:
    def __init__(self, graph: Path) -> None:
        self._graph = graph
        try:
            self._vocabulary = Vocabulary(graph.parent)
            weights = map_arrays(graph.with_name(WEIGHTS))
        except (RuntimeError, ValueError, LookupError) as error:
            raise damaged(error) from error
        self._words = weights["embeddings.word_embeddings.weight"]
        self._positions = widen(weights["embeddings.position_embeddings.weight"][_FIRST_POSITION:])
        self._positions += widen(weights["embeddings.token_type_embeddings.weight"][0])

    @cached_property
    def serial(self) -> Any:
        """For many texts, a processor each."""
        return self._session(1)

    @cached_property
    def parallel(self) -> Any:
        """For one text that someone waits for."""
        return self._session(min(processors(), 4))

    @cached_property
    def whole_tokenizer(self) -> Tokenizer:
        try:
            return Tokenizer.whole(self._graph.parent)
        except RuntimeError as error:
            raise damaged(error) from error

    def tokenizer_for(self, texts: Iterable[str]) -> Tokenizer:
        return Tokenizer(*self._vocabulary.covering(" ".join(texts)))

    def documents(self, texts: Sequence[list[int]]) -> Floats:
        return _unit(np.vstack([self._run(tokens, self.serial) for tokens in texts]))

    def query(self, tokens: list[list[int]], session: Any) -> Floats:
        windows = [self._run(ids, session) for ids in tokens]
        if len(windows) == 1:
            return _unit(windows[0])
        return _unit(np.vstack([np.mean([rows[0] for rows in windows], axis=0), *(rows[1:] for rows in windows)]))

    def _run(self, tokens: list[int], session: Any) -> Floats:
        ids = np.array(tokens)
        embeddings = widen(self._words[ids]) + self._positions[: len(ids)]
        inputs = {"embeddings": embeddings[None], "marks": np.flatnonzero(ids == MARK)}
        vectors: Floats = session.run(None, inputs)[0][0]
        return vectors

    def _session(self, threads: int) -> Any:
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL  # it is laid out as meant
        options.enable_mem_pattern = False  # it would keep a plan for every length of text
        options.add_session_config_entry("session.force_spinning_stop", "1")
        try:
            return onnxruntime.InferenceSession(self._graph, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # its errors have no common base
            raise damaged(error) from error
