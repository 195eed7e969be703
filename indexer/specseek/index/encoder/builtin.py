"""The default encoder: granite-embedding with our adapter, in 8 bits on onnxruntime."""

import os
from collections.abc import Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from specseek.index.arrays import Floats, map_arrays, widen
from specseek.index.encoder.prepare import ADAPTER, WEIGHTS, damaged, fingerprint_of, prepared_graph
from specseek.index.encoder.tokens import MARK, Tokenizer

_FIRST_POSITION = 2  # RoBERTa counts positions from after its padding id
_CHUNK = 16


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

    def warm_up(self) -> None:
        if self._loading is None or (self._loading.done() and self._loading.exception()):
            self._loading = self._pool.submit(_Network, prepared_graph(self._adapter, self.fingerprint))

    def encode_queries(self, queries: Sequence[Sequence[str]]) -> list[Floats]:
        network = self._network()
        if len(queries) == 1:
            return [network.query(queries[0], network.parallel)]
        return list(self._query_pool.map(lambda clauses: network.query(clauses, network.serial), queries))

    def encode_documents(self, texts: Sequence[str]) -> Generator[Floats]:
        self.warm_up()
        chunks = [self._pool.submit(self._documents, texts[at : at + _CHUNK]) for at in range(0, len(texts), _CHUNK)]
        results = _in_order(chunks)
        next(results)  # now started, so that closing it cancels the chunks
        return results

    def _documents(self, texts: Sequence[str]) -> Floats:
        return self._network().documents(texts)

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
            self._tokenizer = Tokenizer(graph.parent)
            weights = map_arrays(graph.with_name(WEIGHTS))
        except (RuntimeError, ValueError) as error:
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

    def documents(self, texts: Sequence[str]) -> Floats:
        return _unit(np.vstack([self._run(self._tokenizer.document(text), self.serial) for text in texts]))

    def query(self, clauses: Sequence[str], session: Any) -> Floats:
        windows = [self._run(ids, session) for ids in self._tokenizer.query(clauses)]
        if len(windows) == 1:
            return _unit(windows[0])
        return _unit(np.vstack([np.mean([rows[0] for rows in windows], axis=0), *(rows[1:] for rows in windows)]))

    def _run(self, tokens: list[int], session: Any) -> Floats:
        ids = np.array(tokens)
        embeddings = widen(self._words[ids]) + self._positions[: len(ids)]
        vectors: Floats = session.run(None, {"embeddings": embeddings[None], "marks": np.flatnonzero(ids == MARK)})[0][
            0
        ]
        return vectors

    def _session(self, threads: int) -> Any:
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.enable_mem_pattern = False  # it would keep a plan for every length of text
        options.add_session_config_entry("session.force_spinning_stop", "1")
        try:
            return onnxruntime.InferenceSession(self._graph, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # its errors have no common base
            raise damaged(error) from error
