"""Reads text in the encodings that editors use. Writes files atomically, so a crash or full disk loses nothing."""

import errno
import json
import os
import re
import stat
import uuid
from codecs import BOM_UTF8
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

Data = bytes | memoryview


def decode_text(data: bytes, errors: str = "strict") -> str:
    """UTF-8 or UTF-16: Notepad may add a byte order mark, and PowerShell's `>` writes UTF-16."""
    return data.decode(json.detect_encoding(data), errors)


def read_text(path: Path) -> str:
    return re.sub("\r\n?", "\n", decode_text(path.read_bytes()))


def styled_like(original: bytes, text: str) -> str:
    """Gives the edited `text` the line endings and byte order mark of the `original` file."""
    line_end = next((end for end in ("\r\n", "\r") if end in decode_text(original)), "\n")
    return "\ufeff" * original.startswith(BOM_UTF8) + text.replace("\n", line_end)


def write_atomically(path: Path, data: Data, *, mode: int = 0o666) -> None:
    """Keeps a symbolic link, and an existing file's owner and permissions. `mode` applies only to a new file."""
    with _replacing(path, data, mode):
        pass


def write_texts(texts: Mapping[Path, str]) -> None:
    """Writes files together: none is replaced until all are on the disk. Creates missing folders."""
    with ExitStack() as stack:
        for path, text in texts.items():
            if path.exists() and not os.access(path, os.W_OK):  # a rename would replace even a read-only file
                raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
            path.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(_replacing(path, text.encode(), 0o666))


@contextmanager
def _replacing(path: Path, data: Data, mode: int) -> Iterator[None]:
    """On entry, writes a temporary file next to the target. On exit, renames it to the target."""
    old = path.stat() if path.exists() else None
    if old and not stat.S_ISREG(old.st_mode):  # such as /dev/stdout
        path.write_bytes(data)
        yield
        return
    target = path.resolve()
    draft = target.with_name(f"{uuid.uuid4().hex}.tmp")
    has_draft = not old or os.access(target.parent, os.W_OK)
    try:
        if has_draft:
            _write_draft(draft, data, old, mode)
        yield
        if not (has_draft and _moved(draft, target)):
            _write_in_place(target, data)
    except OSError as error:
        if error.filename in (None, str(draft)):
            error.filename = str(path)
        raise
    finally:
        with suppress(OSError):
            draft.unlink()


def _write_draft(draft: Path, data: Data, old: os.stat_result | None, mode: int) -> None:
    with open(draft, "xb", opener=partial(os.open, mode=0o600 if old else mode)) as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    if old:
        with suppress(OSError, AttributeError):  # only root may change a file's owner, and Windows has no chown
            os.chown(draft, -1, old.st_gid)
            os.chown(draft, old.st_uid, -1)
        with suppress(OSError):  # some network drives have no permissions
            draft.chmod(stat.S_IMODE(old.st_mode))


def _moved(draft: Path, target: Path) -> bool:
    try:
        draft.replace(target)
    except OSError as error:
        if error.errno != errno.EBUSY:  # EBUSY: the file itself is a mount point, as in a container
            raise
        return False
    return True


def _write_in_place(path: Path, data: Data) -> None:
    """For a file that cannot be replaced. It extends the file first, so a full disk fails before data is lost."""
    size = path.stat().st_size
    try:
        with path.open("ab") as file:
            file.write(data[size:])
            file.flush()
            os.fsync(file.fileno())
    except OSError:
        with suppress(OSError):
            os.truncate(path, size)
        raise
    with path.open("r+b") as file:
        file.write(data)
        file.truncate()
