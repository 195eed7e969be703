"""Gets the built-in encoder's files into the cache once. After that it works offline."""

import hashlib
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from specseek.errors import UnavailableError
from specseek.index.arrays import map_arrays
from specseek.settings import cache_dir, write_atomically

REPOSITORY = "ibm-granite/granite-embedding-107m-multilingual"
REVISION = "d6cffd338414d6a1c1f5decfad5fec62eebc90d5"
WEIGHTS = "model.safetensors"
VOCABULARY = "sentencepiece.bpe.model"
ADAPTER = Path(__file__).with_name("adapter.safetensors")

_SHA256 = {
    VOCABULARY: "cfc8146abe2a0488e9e2a0c56de7952f7c11ab059eca145a0a727afce0db2865",
    WEIGHTS: "ae6f20cc5dc433041118c900b652d87532e1335dade78c37765f0b94d1161283",
}
# Raise this when a change to the graph or the tokens changes the vectors. Indexes then embed their texts again.
_LAYOUT = 2
_GRAPH_VERSION = 2  # raise this for any other change to the graph


def model_folder() -> Path:
    return cache_dir() / "encoder" / REVISION


def fingerprint_of(adapter: Path) -> str:
    digest = hashlib.sha256(f"{REVISION}/{_LAYOUT}".encode() + adapter.read_bytes())
    return f"builtin-{digest.hexdigest()[:16]}"


def prepared_graph(adapter: Path, fingerprint: str) -> Path:
    """The graph with `adapter` merged in, beside the model's own files."""
    folder = fetch_model()
    graph = folder / f"{fingerprint}-{_GRAPH_VERSION}.onnx"
    if not graph.exists():
        from specseek.index.encoder.graph import build_graph

        try:
            weights = map_arrays(folder / WEIGHTS)
        except ValueError as error:
            raise damaged(error) from error
        write_atomically(graph, build_graph(weights, map_arrays(adapter)))
    return graph


def damaged(error: Exception) -> UnavailableError:
    action = f"Delete {model_folder()} and try again."
    return UnavailableError("model_damaged", f"Cannot load the encoder: {error}", action)


def fetch_model() -> Path:
    folder = model_folder()
    if _missing():
        from filelock import FileLock

        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / "download.lock"):
            for name in _missing():
                if cached := _in_hub_cache(name):
                    _copy_in(cached)
                else:
                    _download(name)
    return folder


def adopt_folder(given: Path) -> bool:
    """Copy the model from a folder that the user downloaded, if its checksums match. Return whether they do."""
    if not all((given / name).is_file() and _is_genuine(given / name) for name in _SHA256):
        return False
    model_folder().mkdir(parents=True, exist_ok=True)
    for name in _missing():
        _copy_in(given / name)
    return True


def _copy_in(file: Path) -> None:
    with TemporaryDirectory(dir=model_folder()) as drafts:
        shutil.copyfile(file, Path(drafts, file.name)).replace(model_folder() / file.name)


def _missing() -> list[str]:
    return [name for name in _SHA256 if not (model_folder() / name).exists()]


def _is_genuine(path: Path) -> bool:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() == _SHA256[path.name]


def _in_hub_cache(name: str) -> Path | None:
    """Finds the model if another program has downloaded it.

    Any revision works, since the file is verified by its hash.
    """
    from huggingface_hub import constants

    found = Path(constants.HF_HUB_CACHE, f"models--{REPOSITORY.replace('/', '--')}").glob(f"snapshots/*/{name}")
    return next((path for path in found if path.is_file() and _is_genuine(path)), None)


def _download(name: str) -> None:
    from huggingface_hub import hf_hub_download

    drafts = model_folder() / "download"
    action = (
        "Run the command again. Without access to huggingface.co, set HF_ENDPOINT to a mirror, "
        "or download the model elsewhere and give its folder to `specseek index --model`."
    )
    sys.stderr.write(f"Getting {name} of {REPOSITORY}, once.\n")
    try:
        path = Path(hf_hub_download(REPOSITORY, name, revision=REVISION, local_dir=drafts))
    except Exception as error:  # the hub client raises network errors, disk errors and its own
        cause = str(error).partition("\n")[0]
        raise UnavailableError("model_unavailable", f"Cannot get {REPOSITORY}: {cause}", action) from error
    if not _is_genuine(path):
        shutil.rmtree(drafts)
        raise UnavailableError("model_unavailable", f"The downloaded {name} has the wrong checksum.", action)
    path.replace(model_folder() / name)
    shutil.rmtree(drafts)
