"""`specseek audit`: the log as JSON, and the check of its chain."""

import asyncio
import contextlib
import re
import sys
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import get_args

import msgspec
import typer
from sqlalchemy import Connection

from specseek.cli.output import FOUND_SOMETHING, show, show_json
from specseek.errors import InputError
from specseek.runs import sweep
from specseek.settings import Config
from specseek.store import Database, audit

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


def moment_of(text: str | None, *, ahead: bool = False) -> float | None:
    """A time without a zone is local time. A span such as 7d lies in the past, unless it is `ahead`."""
    if text is None:
        return None
    if age := re.fullmatch(r"(\d{1,9})([smhdw])", text):
        return time.time() + int(age[1]) * _SECONDS[age[2]] * (1 if ahead else -1)
    try:
        return datetime.fromisoformat(text).timestamp()
    except (ValueError, OverflowError):
        raise InputError(
            "usage", f"{text!r} is not a valid time.", "Write 2027-01-31, 2027-01-31T09:00, 2h or 7d."
        ) from None


def export_audit(config: Config, wanted: audit.AuditFilter, as_json: bool) -> None:
    """Streams, since the log may be larger than memory."""
    if wanted.event not in (None, *get_args(audit.Event)):
        raise InputError("usage", f"There is no event {wanted.event!r}.", f"Use {', '.join(get_args(audit.Event))}.")
    with _reading(config, tidy=True) as connection:
        sys.stdout.write('{"entries": [' if as_json else "")
        for count, entry in enumerate(audit.export(connection, wanted) if connection else ()):
            entry["at"] = datetime.fromtimestamp(entry["at"], UTC)
            line = msgspec.json.encode(entry).decode()
            sys.stdout.write(f"{',' if count else ''}\n{line}" if as_json else f"{line}\n")
        sys.stdout.write("\n]}\n" if as_json else "")


def verify_audit(config: Config, known_hash: str | None, as_json: bool) -> None:
    with _reading(config, tidy=False) as connection:
        missing = audit.Verification(not known_hash, 0, "", "There is no database." if known_hash else "")
        verification = audit.verify(connection, known_hash) if connection else missing
    if as_json:
        show_json(verification)
    elif verification.intact:
        show(f"The audit log is intact: {verification.entries} entries. Its head is {verification.head or 'empty'}.")
    else:
        show(f"The audit log has been tampered with. {verification.problem}")
    if not verification.intact:
        raise typer.Exit(FOUND_SOMETHING)


@contextlib.contextmanager
def _reading(config: Config, *, tidy: bool) -> Iterator[Connection | None]:
    with contextlib.closing(Database(config)) as database:
        if not database.exists:
            yield None
            return
        if tidy:
            asyncio.run(sweep(database, config.execute))
        with database.transaction(write=False) as connection:
            yield connection
