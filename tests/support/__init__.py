"""What tests of several packages share."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SHARED = ROOT.parent / "shared" / "data"


def require(present, reason):
    """Skip where something from outside is missing. CI installs everything, so there it fails."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def run_cli(*args, stdin=None, env=None, cwd=None):
    """Run the real command in a process of its own."""
    command = [sys.executable, "-m", "specseek.cli", *map(str, args)]
    environment = {**os.environ, **(env or {})}
    return subprocess.run(command, input=stdin, capture_output=True, encoding="utf-8", env=environment, cwd=cwd)


def write_spec(path, paths, **root):
    """Write a small OpenAPI 3 spec as JSON, and return its path."""
    document = {"openapi": "3.0.3", "info": {"title": path.stem, "version": "1"}, "paths": paths, **root}
    path.write_text(json.dumps(document), encoding="utf-8")
    return path
