"""Scripts and secrets as people save them: Notepad may add a byte order mark, and PowerShell's `>` writes UTF-16."""

import json
import re
from pathlib import Path


def decoded(data: bytes, errors: str = "strict") -> str:
    return data.decode(json.detect_encoding(data), errors)


def read_text(file: Path) -> str:
    return re.sub("\r\n?", "\n", decoded(file.read_bytes()))
