"""Whether an operation reads, creates or updates, as far as that changes its example."""

import re
from typing import Literal

from specseek.snippets.text import title_of, words_of
from specseek.spec import Operation

Purpose = Literal["read", "create", "update", "other"]

VERBS: dict[str, Purpose] = {
    **dict.fromkeys(("count", "filter", "find", "get", "list", "page", "query", "read", "search"), "read"),
    **dict.fromkeys(("add", "create", "insert", "new", "register", "upsert"), "create"),
    **dict.fromkeys(("change", "edit", "modify", "modifie", "patch", "rename", "update"), "update"),
}
_CHINESE_VERBS: dict[Purpose, re.Pattern[str]] = {
    "create": re.compile("新增|新建|创建|添加"),
    "read": re.compile("查询|搜索|获取"),
    "update": re.compile("修改|更新|编辑|更改|变更"),
}


def purpose_of(operation: Operation) -> Purpose:
    """Decides by the method, and for POST and PUT by the verb. "Create or update" needs no id, so it is a create."""
    if operation.method not in ("POST", "PUT"):
        return "update" if operation.method == "PATCH" else "read" if operation.method in ("GET", "QUERY") else "other"
    title = title_of(operation)
    said = [purpose for purpose, verbs in _CHINESE_VERBS.items() if not title.isascii() and verbs.search(title)]
    for name in (title, operation.template.rstrip("/").rpartition("/")[2], operation.operation_id):
        words = [word.removesuffix("s") for word in words_of(name[:60])[:3]]
        if words[1:] in (["or", "update"], ["or", "create"], ["or", "add"]):
            return "create"
        said += [VERBS[word] for word in words[:1] if word in VERBS]
    if operation.method == "PUT":
        return "create" if said[:1] == ["create"] else "update"
    return said[0] if said else "other"
