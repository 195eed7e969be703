"""Size limits for a spec. Each is far above the largest specs that vendors publish."""

from specseek.errors import LimitError

MAX_BYTES = 256 * 2**20  # all the files of one spec together
MAX_FILES = 20_000
MAX_DEPTH = 200
MAX_ALIAS_BYTES = 64 * 2**20  # what YAML aliases may add to a file
MAX_OVERLAY_BYTES = 64 * 2**20  # what one overlay may add
MAX_FETCH_SECONDS = 120
MAX_REDIRECTS = 10
MAX_WARNINGS = 200


def too_large(name: str) -> LimitError:
    reason = f"{name} makes the spec larger than the size limit of {MAX_BYTES // 2**20} MB."
    return LimitError("spec_too_large", reason, "Split it into several APIs.")


def too_deep(name: str) -> LimitError:
    reason = f"{name} is nested deeper than the limit of {MAX_DEPTH} levels."
    return LimitError("spec_too_deep", reason, "Move the deep parts to components, and refer to them with $ref.")
