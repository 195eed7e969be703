"""Either side of a diff: a file, a URL, `git:REV:PATH` or an indexed API."""

import os
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from specseek.errors import InputError, NotFoundError, UnavailableError
from specseek.settings import Config, SpecAuth
from specseek.spec import MAX_BYTES, Source, Spec, as_source, file_changed, is_url, load_spec, origin_of, too_large

if TYPE_CHECKING:
    from specseek.index import ApiRecord

# Git sets these variables for a hook. They describe the hook's repository, which need not be the spec's.
_PLACE_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE")
_CONTENT_VARIABLES = ("GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES")


class _Indexed(NamedTuple):
    spec: Spec
    record: "ApiRecord"


def load_sides(
    sides: Sequence[str],
    config: Config,
    index: str | os.PathLike[str] | None = None,
    *,
    auth: SpecAuth | None = None,
    allow_refs: Sequence[str] = (),
) -> list[Spec]:
    """A bare name means the indexed API if no file has that name. `index:NAME` always does.

    A side without overlays gets the other side's. Otherwise each of their corrections would show as a change.
    """
    if auth and len({origin_of(side) for side in sides if is_url(side)}) > 1:
        reason = "The sides are on different origins, and one auth header must not go to both."
        raise InputError("usage", reason, "Give the URL that needs it a `spec_auth` in the config.")

    def source_of(location: str) -> Source:
        source = as_source(location, auth=auth, allow_refs=allow_refs)
        for name, api in config.apis.items():
            if api.spec and as_source(config.locate(api.spec)).location == source.location:
                allowed, overlays = map(config.locate, api.allow_refs), [*map(config.locate, api.overlays)]
                return as_source(source, auth=auth or config.spec_auth(name), allow_refs=allowed, overlays=overlays)
        return source

    indexed = {side: api for side in sides if not side.startswith("git:") and (api := _indexed(side, index))}

    def load(side: str, opening: Callable[[str], Source]) -> Spec:
        if side.startswith("git:"):
            return _load_from_git(side, opening)
        if side in indexed:
            return indexed[side].spec
        source = opening(side)
        return next((api.spec for api in indexed.values() if _is_read_from(api, source)), None) or load_spec(source)

    specs = [load(side, source_of) for side in sides]
    if overlays := next(filter(None, (spec.info.source.overlays for spec in specs)), None):
        specs = [
            spec if spec.info.source.overlays else load(side, lambda at: as_source(source_of(at), overlays=overlays))
            for side, spec in zip(sides, specs, strict=True)
        ]
    return specs


def _indexed(given: str, index: str | os.PathLike[str] | None) -> _Indexed | None:
    name = given.removeprefix("index:")
    if name == given and (Path(given).is_file() or "/" in given or os.sep in given):
        return None
    from specseek.index import Index

    opened = Index.open(index)
    if name != given or name in opened.apis:
        return _Indexed(opened.spec(name), opened.apis[name])
    if not Path(given).exists():
        reason = f"{given} is neither a file nor an indexed API."
        raise NotFoundError("spec_not_found", reason, "Give a file, a URL, git:REV:PATH or a name from `list`.")
    return None


def _is_read_from(api: _Indexed, source: Source) -> bool:
    """Whether loading `source` would give the indexed spec again. Hashing its files is much quicker than parsing."""
    record, info = api.record, api.spec.info
    # A warning may be about a file that could not be read before, and can be read now.
    if record.source != source or record.lock or info.warnings or any(is_url(file.location) for file in info.files):
        return False
    with suppress(UnavailableError):  # loading the spec reports the cause
        if not any(file_changed(file, source) for file in info.files):
            from importlib.metadata import version

            return record.release == version("specseek")
    return False


def _load_from_git(given: str, source_of: Callable[[str], Source]) -> Spec:
    revision, _, written = given.removeprefix("git:").partition(":")
    if not written or not given.isprintable():
        raise InputError("bad_source", f"{given!r} is not git:REV:PATH.", "Write it like git:main:openapi.yaml.")
    here = Path(os.path.realpath(written))
    with _objects(next(folder for folder in here.parents if folder.is_dir())) as repository:
        # With no revision, git reads what is staged.
        if revision and repository.read(f"{revision}^{{tree}}") is None:
            reason = f"{repository.root} has no revision {revision!r}."
            raise NotFoundError("revision_not_found", reason, "Check the name. A shallow clone must fetch it first.")

        def read(location: str) -> bytes:
            path = Path(location)
            name = path.relative_to(repository.root).as_posix() if path.is_relative_to(repository.root) else ""
            content = repository.read(f"{revision}:{name}") if name and name.isprintable() else None
            if content is None:
                raise FileNotFoundError(location)
            return content

        # Try the path relative to the current folder, and then relative to the repository's root, as git does.
        for path in (here, repository.root / written):
            try:
                return load_spec(source_of(str(path)), read=read)
            except NotFoundError:
                continue
    raise NotFoundError("spec_not_found", f"{revision or 'The staging area'} has no file {written}.", "Check the path.")


class _Repository:
    def __init__(self, root: Path, process: "subprocess.Popen[bytes]") -> None:
        self.root = root
        assert process.stdin and process.stdout
        self._asking, self._answering = process.stdin, process.stdout

    def read(self, name: str) -> bytes | None:
        self._asking.write(os.fsencode(name) + b"\n")
        self._asking.flush()
        header = self._answering.readline().split()
        if not header or not header[-1].isdigit():
            return None
        if int(header[-1]) > MAX_BYTES:
            raise too_large(name)
        content = self._answering.read(int(header[-1]) + 1)[:-1]
        is_wanted = header[-2] == (b"tree" if name.endswith("^{tree}") else b"blob")
        return content if is_wanted else None


@contextmanager
def _objects(folder: Path) -> Iterator[_Repository]:
    """One git process serves all the files of a spec."""
    root, environment = _repository_of(folder)
    command = ["git", "cat-file", "--batch", "--follow-symlinks"]
    with subprocess.Popen(command, cwd=root, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield _Repository(root, process)


def _repository_of(folder: Path) -> tuple[Path, dict[str, str]]:
    """The root of the repository that contains `folder`, and the environment variables to run git with.

    If only `GIT_DIR` is set, as in a hook of a linked worktree, git treats its current folder as the root.
    """
    given = dict(os.environ)
    plain = {name: value for name, value in given.items() if name not in _PLACE_VARIABLES + _CONTENT_VARIABLES}
    named = None
    if plain != given:
        with suppress(InputError):
            named = _top_and_git_dir(Path.cwd(), given)
    try:
        root, git_dir = _top_and_git_dir(folder, plain)
    except InputError:
        if not named:
            raise
        root, git_dir = named
    if named and "GIT_WORK_TREE" in given and folder.is_relative_to(named[0]) and named[0].is_relative_to(root):
        root, git_dir = named
    return root, (given if named and named[1] == git_dir else plain) | {"GIT_DIR": git_dir, "GIT_WORK_TREE": str(root)}


def _top_and_git_dir(folder: Path, environment: dict[str, str]) -> tuple[Path, str]:
    command = ["git", "rev-parse", "--absolute-git-dir", "--show-cdup"]
    try:
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=False)
    except FileNotFoundError:
        raise UnavailableError("git_missing", "git is not installed.", "Install it, or give a file.") from None
    if done.returncode:
        reason = f"git cannot read {folder}: {done.stderr.decode(errors='replace').strip()}"
        raise InputError("not_a_repository", reason, "Run the command inside the repository.")
    git_dir, _, way_up = os.fsdecode(done.stdout).partition("\n")
    return (folder / way_up.strip()).resolve(), git_dir
