import msgspec


class Section(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A table of the config. An unknown key is an error, because a misspelt key could turn off a safety check."""
