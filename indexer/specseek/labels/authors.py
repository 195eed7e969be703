"""The values of a query's `author`: `model:NAME`, `console:NAME`, `use`, or any other text."""

FROM_USE = "use"


def by_model(name: str) -> str:
    return f"model:{name}"


def by_person(name: str) -> str:
    """The author for a person who marked the right operation in the console."""
    return f"console:{name}"


def model_of(author: str) -> str:
    """The model's name. Empty if the author is not a model."""
    kind, _, name = author.partition(":")
    return name if kind == "model" else ""


def describe_author(author: str) -> str:
    kind, _, name = author.partition(":")
    known = {"model": f"written by a model ({name})", "console": f"marked in the console by {name}"}
    plain = {"": "with no stated author", FROM_USE: "drawn from use"}
    return known[kind] if name and kind in known else plain.get(author, f"by {author}")
