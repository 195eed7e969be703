"""Where things are kept, and what `specseek.toml` says."""

from specseek.settings.config import Config, load_config
from specseek.settings.places import cache_dir, config_path, home_dir, index_dir

__all__ = ["Config", "cache_dir", "config_path", "home_dir", "index_dir", "load_config"]
