"""The Chromium that is installed."""

import contextlib
import shutil

from playwright.sync_api import sync_playwright

from support import require


@contextlib.contextmanager
def chromium():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    require(program, "needs Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)
