"""Every file that a command writes over survives a full disk."""

import errno
import os
import stat
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from specseek.cli.main import app
from specseek.index import build_index
from specseek.settings.files import write_atomically, write_texts
from support import run_cli, write_spec

resource = pytest.importorskip("resource")


def run_with_no_space(*arguments, cwd):
    """The kernel refuses to write past a file's first bytes."""
    return subprocess.run(
        [sys.executable, "-B", "-m", "specseek.cli", *arguments],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (8, 8)),
        capture_output=True,
        text=True,
        cwd=cwd,
    )


@pytest.mark.parametrize(
    ("command", "written"),
    [
        ("eval q.csv --report out/saved.json", "out/saved.json"),
        ("eval q.csv --trec out", "out/qrels.txt"),
        ("check --offline --report out/check.html", "out/check.html"),
        ("recipes add blue_green", "home/recipes/blue_green.js"),
        ("add pets pets.json --no-try", "home/specseek.toml"),
    ],
)
def test_a_full_disk_leaves_the_old_file(command, written, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SPECSEEK_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    build_index([write_spec(tmp_path / "pets.json", {"/pets": {"get": {"responses": {"200": {"description": ""}}}}})])
    (tmp_path / "q.csv").write_text("query,method,path\nmy animals,GET,/pets\n")
    assert CliRunner().invoke(app, command.split(), catch_exceptions=False).exit_code == 0
    folder = (tmp_path / written).parent
    before = {path: path.read_bytes() for path in folder.iterdir() if path.is_file()}
    done = run_with_no_space(*command.split(), cwd=tmp_path)
    assert (done.returncode, f"{written})" in done.stderr) == (2, True), done.stderr
    assert {path: path.read_bytes() for path in folder.iterdir() if path.is_file()} == before


def fill_disk(monkeypatch, after):
    left = iter(range(after))

    def fsync(_):
        if next(left, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fsync)


def test_files_that_belong_together_change_together(tmp_path, monkeypatch):
    write_texts({tmp_path / "a": "old", tmp_path / "b": "old"})
    fill_disk(monkeypatch, after=1)
    with pytest.raises(OSError, match=r"No space.*/b"):
        write_texts({tmp_path / "a": "new", tmp_path / "b": "new"})
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old", "old"]


def test_a_link_and_the_files_rights_stay(tmp_path):
    (real := tmp_path / "real").write_text("old")
    real.chmod(0o640)
    (link := tmp_path / "link").symlink_to(real)
    write_atomically(link, b"new")
    assert (link.is_symlink(), real.read_text(), stat.S_IMODE(real.stat().st_mode)) == (True, "new", 0o640)


def test_a_file_in_a_read_only_folder_is_written_in_place(tmp_path, monkeypatch):
    (file := tmp_path / "file").write_text("the old text")
    monkeypatch.setattr(os, "access", lambda *_: False)  # root may write to any folder
    inode = file.stat().st_ino
    write_atomically(file, b"short")
    fill_disk(monkeypatch, after=0)
    with pytest.raises(OSError, match="No space"):
        write_atomically(file, b"a text that is longer")
    with pytest.raises(PermissionError):
        write_texts({file: "the file is read-only too"})
    assert (file.read_text(), file.stat().st_ino) == ("short", inode)


def test_a_report_may_go_to_stdout(tmp_path):
    build_index([write_spec(tmp_path / "pets.json", {})])
    assert "</html>" in run_cli("check", "--offline", "--report", "/dev/stdout").stdout
