"""The folders and files that specseek keeps."""

import os
from pathlib import Path

import platformdirs


def expand_home(path: str | os.PathLike[str]) -> Path:
    """Expands `~` and `~user`. Unlike `Path.expanduser`, it accepts a name such as `~draft.yaml`, which is no user."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def _given_or_from_env(given: str | os.PathLike[str] | None, variable: str) -> Path | None:
    value = given or os.environ.get(variable)
    return expand_home(value).absolute() if value else None


def home_dir() -> Path:
    """Holds the config, the index and the database."""
    return _given_or_from_env(None, "SPECSEEK_HOME") or platformdirs.user_data_path("specseek", appauthor=False)


def cache_dir() -> Path:
    """Holds what can be recreated: the prepared encoder and downloaded corpora."""
    return _given_or_from_env(None, "SPECSEEK_CACHE") or platformdirs.user_cache_path("specseek", appauthor=False)


def index_dir(given: str | os.PathLike[str] | None = None) -> Path:
    return _given_or_from_env(given, "SPECSEEK_INDEX") or home_dir() / "index"


def config_path(given: str | os.PathLike[str] | None = None) -> Path:
    """Never picks a file in the current folder automatically, since the config decides where credentials go."""
    return _given_or_from_env(given, "SPECSEEK_CONFIG") or home_dir() / "specseek.toml"


def make_private(folder: Path) -> Path:
    """Creates `folder` with access for this user only. If it is in the home folder, creates that the same way."""
    if folder.is_relative_to(home := home_dir()):
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder
