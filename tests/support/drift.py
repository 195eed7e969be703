"""CloudSim with drift planted between it and its spec."""

import contextlib
import json
import socket

from starlette.responses import JSONResponse

from specseek.cloudsim import create_app

PLANTED = {
    ("vanished-route", "GET /applications/{id}/metrics"),
    ("vanished-route", "GET /databases/{id}/backups"),
    ("undocumented-status", "GET /applications/{id}/traffic"),
    ("missing-field", "schema Application.name"),
    ("retyped-field", "schema Application.replicas"),
    ("undocumented-field", "schema Database.cost"),
}


def drifted_cloudsim():
    app = create_app()

    @app.middleware("http")
    async def plant(request, call_next):
        path = request.url.path
        if path.endswith(("/metrics", "/backups")):
            request.scope["path"] = "/no-such-route"
        response = await call_next(request)
        body = json.loads(b"".join([chunk async for chunk in response.body_iterator]))
        if response.status_code != 200:
            return JSONResponse(body, response.status_code)
        if path == "/applications":
            del body[1]["name"]
            body[2]["replicas"] = "2"
        if path == "/databases":
            body[0]["cost"] = 12
        return JSONResponse(body, 202 if path.endswith("/traffic") else 200)

    return app


@contextlib.contextmanager
def refusing_url():
    """An API that is down: its port is ours, and nothing listens on it."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"
