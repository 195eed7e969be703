import msgspec


class Section(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A table of the config. A misspelt key is an error, since it could leave a guard off."""
