"""Indexes built for one evaluation, separate from the user's own index."""

import hashlib
import shutil
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import msgspec

from specseek.corpus import corpus_dir
from specseek.errors import InputError, UnavailableError
from specseek.index import SEGMENTS, Index, Progress, build_index, changing, segment_path
from specseek.labels import LabelledQuery
from specseek.settings import Config, cache_dir, read_text
from specseek.spec import as_source, discover

OnProgress = Callable[[Progress], None] | None


def apis_named(queries: Iterable[LabelledQuery]) -> set[str] | None:
    """The APIs that these queries search. None if one of them searches all."""
    names: set[str] = set()
    for query in queries:
        if not query.scope:
            return None
        names.update(query.scope)
    return names


def index_specs(queries: Sequence[LabelledQuery], specs: Path, progress: OnProgress = None) -> Index:
    """An index of just the specs that the queries name. It stays in the cache, so that a second run starts at once."""
    wanted = apis_named(queries)
    sources = sources_in(specs, wanted)
    if missing := sorted((wanted or set()) - set(sources)):
        place = next(query.place for query in queries if missing[0] in query.scope)
        reason = f"{place}: {specs} has no spec for the API {missing[0]!r}."
        raise InputError("unknown_api", reason, "Name the spec's file after the API, or map the name in a JSON file.")
    key = hashlib.sha256(msgspec.json.encode(sorted(sources.items()))).hexdigest()[:16]
    folder = cache_dir() / "eval-indexes" / key
    if failed := build_index(sources, folder, config=Config(), progress=progress).failed:
        raise failed[0].error
    return Index.open(folder)


def with_model(index: Index, apis: Iterable[str], model: str, folder: Path, progress: OnProgress = None) -> Index:
    """A copy of these APIs in `folder`, embedded by `model` from the specs that the index stores."""
    records = {name: index.apis[name] for name in sorted(apis)}
    (folder / SEGMENTS).mkdir(parents=True)
    for record in records.values():
        shutil.copyfile(segment_path(index.folder, record), segment_path(folder, record))
    with changing(folder) as manifest:
        manifest.model, manifest.recipe, manifest.apis = index.manifest.model, index.manifest.recipe, records
    build_index((), folder, model=model, config=Config(), progress=progress)
    return Index.open(folder)


def sources_in(specs: Path, wanted: set[str] | None) -> dict[str, str]:
    """`specs` is a folder of files named after their APIs, or a JSON map to paths next to it or in the corpus."""
    if specs.is_dir():
        found = [Path(source.location) for source in discover(as_source(specs))]
        found = [path for path in found if wanted is None or path.stem in wanted]
        sources = {path.stem: str(path) for path in found}
        if twin := next((path for path in found if sources[path.stem] != str(path)), None):
            reason = f"{twin} and {sources[twin.stem]} would both be named {twin.stem!r}."
            raise InputError("name_collision", reason, "Map names to files in a JSON file, and give that to --specs.")
        return sources
    try:
        mapped = msgspec.json.decode(read_text(specs), type=dict[str, str])
    except ValueError as error:
        action = 'Give a folder of specs, or a JSON file such as {"github": "specs/github.json"}.'
        raise InputError("bad_specs_map", f"{specs} does not map API names to files ({error}).", action) from error
    return {name: _located(path, specs) for name, path in mapped.items() if wanted is None or name in wanted}


def _located(path: str, specs: Path) -> str:
    for folder in (specs.absolute().parent, corpus_dir()):
        if (folder / path).exists():
            return str(folder / path)
    action = "Fix the path." if corpus_dir().is_dir() else "Run `specseek corpus`, or fix the path."
    raise UnavailableError("spec_missing", f"{path} is neither beside {specs.name} nor in the corpus.", action)
