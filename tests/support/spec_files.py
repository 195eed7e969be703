"""Small specs, and a loopback server that hands out files."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from specseek.spec import load_spec

INFO = {"title": "Pets", "version": "1"}


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def returning(schema, **operation):
    """A path item whose GET answers with `schema`."""
    return {
        "get": {
            "responses": {"200": {"description": "", "content": {"application/json": {"schema": schema}}}},
            **operation,
        }
    }


def document(paths, version="3.0.3", **root):
    return {"swagger" if version == "2.0" else "openapi": version, "info": INFO, "paths": paths, **root}


def loaded(content, name="spec.json", **options):
    """Loads a document, text or bytes from memory. Any other file is missing."""
    content = json.dumps(content) if isinstance(content, dict | list) else content
    content = content.encode() if isinstance(content, str) else content

    def read(path):
        if Path(path).name != name:
            raise FileNotFoundError(path)
        return content

    return load_spec(name, read=read, **options)


def answer_of(spec, position=0):
    return spec.operations[position].success.contents[0].schema


def with_schemas(schema, version="3.0.3", **named):
    """The `Schemas` of a spec with these components, and `schema` as read in it."""
    spec = loaded(document({"/a": returning(schema)}, version, components={"schemas": named}), validate=False)
    return spec.schemas, answer_of(spec)


def write_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
    return folder / next(iter(files))


@contextmanager
def file_server():
    """`server.files` maps a path to a document, or to (status, headers, bytes). `server.seen` lists (path, headers)."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.seen.append((self.path, self.headers))
            entry = server.files.get(self.path.partition("?")[0], (404, {}, b""))
            status, headers, body = entry if isinstance(entry, tuple) else (200, {}, json.dumps(entry).encode())
            if "ETag" in headers and headers["ETag"] == self.headers["If-None-Match"]:
                status, body = 304, b""
            self.send_response(status)
            for name, value in {"Content-Length": len(body), **headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.seen, server.url = {}, [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
