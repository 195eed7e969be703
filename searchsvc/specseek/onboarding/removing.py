"""Implements `specseek remove`."""

from pathlib import Path

from specseek.errors import InputError
from specseek.index import Index, IndexPlace, configured_sources, remove_api
from specseek.onboarding.config_entry import write_entry
from specseek.settings import load_config


def withdraw_api(name: str, *, index: IndexPlace = None, config_file: Path | None = None) -> Path | None:
    """Removes an API from the index. Returns the config's path if `auto_index = false` had to be set there."""
    config = load_config(config_file)
    is_configured = name in configured_sources(config)
    if is_configured:  # edit the config first, or a running service would index the API again
        try:
            write_entry(Path(config.file), name, {"auto_index": False})
        except OSError as error:
            reason = f"{name} would be indexed again from {config.file}, which cannot be changed: {error.strerror}."
            raise InputError("config_not_written", reason, f"Set auto_index = false under [apis.{name}].") from None
    if name in Index.open(index).apis or not is_configured:
        remove_api(name, index)
    return Path(config.file) if is_configured else None
