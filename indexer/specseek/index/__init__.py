"""Operations -> vectors and terms, and the files that hold them."""

from specseek.index.build import Indexed, IndexReport, build_index, remove_api
from specseek.index.manifest import ApiRecord
from specseek.index.naming import Failed, check_name, name_sources
from specseek.index.progress import Progress
from specseek.index.snapshot import Index

__all__ = [
    "ApiRecord",
    "Failed",
    "Index",
    "IndexReport",
    "Indexed",
    "Progress",
    "build_index",
    "check_name",
    "name_sources",
    "remove_api",
]
