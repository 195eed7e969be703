"""Sets up `.venv` in this checkout, and runs something in it. It needs only Python 3.11 or later.

python3 scripts/run.py demo        or any other specseek command
python3 scripts/run.py test        further arguments go to pytest
python3 scripts/run.py lint

SPECSEEK_EXTRAS names more extras to install, such as `models,postgres`.
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
PROGRAMS = VENV / ("Scripts" if os.name == "nt" else "bin")
CHECKS = (["ruff", "check"], ["ruff", "format", "--check"], ["mypy", "--strict"], ["lint-imports"])


def run(program, *arguments, cwd=ROOT):
    if status := subprocess.call([PROGRAMS / program, *arguments], cwd=cwd):
        sys.exit(status)


def set_up(extras):
    declared = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    prefix = f"installed-{hashlib.sha256(declared).hexdigest()[:16]}"
    stamp = VENV / f"{prefix}-{hashlib.sha256(extras.encode()).hexdigest()[:8]}"
    if not stamp.exists():
        sys.stderr.write(f"Installing specseek into {VENV}\n")
        # This install may replace the versions that an older stamp stands for, so a return to those must reinstall.
        for old in set(VENV.glob("installed-*")) - set(VENV.glob(f"{prefix}-*")):
            old.unlink()
        venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
        run("python", "-m", "pip", "install", "-q", "-c", "constraints.txt", "-e", f".[{extras}]" if extras else ".")
        stamp.touch()


def main(command="--help", *arguments):
    if sys.version_info < (3, 11):  # noqa: UP036 - this runs before anything has checked that
        sys.exit("specseek needs Python 3.11 or later.")
    extras = {*os.environ.get("SPECSEEK_EXTRAS", "").split(","), "dev" if command in ("test", "lint") else ""}
    set_up(",".join(sorted(filter(None, extras))))
    if command == "test":
        run("pytest", *arguments)
    elif command == "lint":
        for check in CHECKS:
            run(*check)
    else:
        run("specseek", command, *arguments, cwd=None)


if __name__ == "__main__":
    main(*sys.argv[1:])
