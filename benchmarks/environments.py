"""A virtual environment for each peer, since their requirements clash with ours and with each other's."""

import os
import subprocess
import sys
import venv
from pathlib import Path

from filelock import FileLock

from specseek.settings import cache_dir

REQUIREMENTS = {
    "fastmcp": ["fastmcp[code-mode]==4.2.*"],
    # It does not start with the newest openapi-core or mcp.
    "caitlyn": ["caitlyn-openapi-mcp==0.3.0", "openapi-core<0.20", "mcp<2", "torch==2.13.0"],
}


def peer_python(name: str) -> Path:
    """The interpreter of the peer's environment, which is made on first use and when its requirements change."""
    folder = cache_dir() / "peers" / name
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    installed, wanted = folder / "installed.txt", "\n".join(REQUIREMENTS[name])
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not installed.exists() or installed.read_text() != wanted:
            print(f"Installing {name} into {folder}", file=sys.stderr)
            venv.create(folder, clear=True, with_pip=True, symlinks=os.name != "nt")
            install = [python, "-m", "pip", "install", "--quiet", "--no-compile", *REQUIREMENTS[name]]
            if (pip := subprocess.run(install, capture_output=True, text=True)).returncode:
                sys.exit(pip.stderr)
            installed.write_text(wanted)
    return python
