"""Where to read a locked API from. The lock has the location, and the config adds secrets and overlays."""

from pathlib import Path

from msgspec.structs import replace

from specseek.errors import UnavailableError
from specseek.index import configured_sources, with_overlays
from specseek.lock.entries import lacks_a_value, spelt_place
from specseek.lock.folder import Lock
from specseek.settings import Config, home_dir
from specseek.spec import Source, is_url, shown_location


def current_sources(lock: Lock, config: Config) -> dict[str, Source]:
    configured = configured_sources(config, every=True)
    sources = {}
    for name in lock.entries:
        source, other = lock.source(name), configured.get(name)
        if other and _is_same_place(other, source, lock):
            source = replace(other, auth=other.auth or source.auth, allow_refs=other.allow_refs or source.allow_refs)
        elif name in config.apis and (not other or _holds(other, source)):
            source = with_overlays(source, name, config)
        sources[name] = source
    return sources


def moved_sources(lock: Lock, config: Config) -> dict[str, Source]:
    """The locked APIs for which the config names a different source.

    The config in the home folder is ignored, since it may describe another checkout of the same repository.
    """
    if Path(config.file) == home_dir() / "specseek.toml":
        return {}
    return {
        name: other
        for name, other in configured_sources(config, every=True).items()
        if name in lock.entries
        and not (_is_same_place(other, lock.source(name), lock) or _holds(other, lock.source(name)))
    }


def refuse_incomplete(source: Source) -> None:
    for place in filter(lacks_a_value, (source.location, *source.overlays)):
        reason = f"The lock leaves the values out of {shown_location(place)}, since they may be secret."
        raise UnavailableError("spec_auth_missing", reason, "Give the whole URL in the config, or as NAME=SOURCE.")


def _is_same_place(one: Source, other: Source, lock: Lock) -> bool:
    return spelt_place(one.location, lock.folder) == spelt_place(other.location, lock.folder)


def _holds(folder: Source, file: Source) -> bool:
    return not is_url(folder.location) and Path(folder.location) in Path(file.location).parents
