"""A small API with the awkward habits that runs must cope with, and executors aimed at it and at CloudSim."""

import asyncio
import itertools
import threading
import time
from typing import Any

from fastapi import FastAPI, HTTPException, Request, Response
from pydantic import BaseModel, SecretStr

from specseek.access import local_operator, token_holder
from specseek.cloudsim.app import RequestLog
from specseek.execute import Executor
from specseek.search import Searcher
from specseek.settings import load_config

OPERATOR = local_operator("olga")
AGENT = token_holder("bot", "agent")
OTHER_AGENT = token_holder("other-bot", "agent")
APPROVER = token_holder("ann", "approver")
SESSION_TOKEN = "tok-5f1c9e7b2a44"
BIG = 2**63 + 1


class Login(BaseModel):
    user: str
    password: str
    phrase: SecretStr | None = None  # only the spec says that this is secret


class Note(BaseModel):
    id: int
    text: str = ""


def lab_app():
    """Requests to /gate wait until `state.gate` is set."""
    app = FastAPI(title="Lab")
    app.add_middleware(RequestLog)
    state, ticks = app.state, itertools.count()
    state.gate = threading.Event()

    async def pass_gate():
        while not state.gate.is_set():
            await asyncio.sleep(0.005)
        return {"passed": True}

    app.get("/gate", summary="Look through the gate")(pass_gate)
    app.post("/gate", summary="Push the gate")(pass_gate)

    @app.get("/slow/{ms}")
    async def get_slowly(ms: int):
        await asyncio.sleep(ms / 1000)
        return ms

    @app.post("/notes", status_code=201)
    async def create_note(note: dict[str, Any]) -> Note:
        return Note(id=next(ticks) + 1000, text=str(note.get("text", "")))

    @app.get("/documents/{name}")
    async def get_document(name: str):
        if name not in state.documents:
            raise HTTPException(404)
        return state.documents[name] | ({"load": next(ticks)} if name == "restless" else {})

    @app.patch("/documents/{name}")
    async def update_document(name: str, change: dict[str, Any]):
        state.documents[name] |= change

    @app.put("/documents/{name}")
    async def replace_document(name: str, document: dict[str, Any]):
        state.documents[name] = document

    @app.post("/sessions")
    async def create_session(login: Login):
        return {"user": login.user, "access_token": SESSION_TOKEN}

    @app.get("/big")
    async def get_big_number():
        return {"id": BIG, "ratio": 1.5e300}

    @app.get("/blob", response_class=Response)
    async def get_blob(size: int = 256):
        return Response(bytes(range(256)) * (size // 256), media_type="application/octet-stream")

    add_texts(app, state)
    return app


def add_texts(app, state):
    """Documents that are kept and answered byte for byte, as JSON or not."""

    @app.get("/texts/{name}")
    async def get_text(name: str):
        return Response(state.documents[name], media_type="application/json")

    @app.put("/texts/{name}", openapi_extra={"requestBody": {"content": {"application/json": {"schema": {}}}}})
    async def replace_text(name: str, request: Request):
        state.documents[name] = await request.body()
        return Response(
            state.documents[name][: int(request.headers.get("x-cut", 10**9))], media_type="application/json"
        )


class Bench:
    """Both APIs in their first state, and any number of executors on one database."""

    def __init__(self, apis, index, config_file, database):
        self.cloud, self.lab = apis["cloudsim"][0].state, apis["lab"][0].state
        self.index, self.config_file, self.database = index, config_file, database
        self._urls = {name: url for name, (_, url) in apis.items()}
        self._executors = []

    def configure(self, writes="ask", api="", extra="", **limits):
        """`api` is TOML for both APIs' tables, `extra` for the end of the file, and `limits` go under [execute]."""
        lines = [f"database = '{self.database}'", "[execute]", *(f"{key} = {value}" for key, value in limits.items())]
        lines += [f"[apis.{name}]\nbase_url = '{url}'\nwrites = '{writes}'\n{api}" for name, url in self._urls.items()]
        self.config_file.write_text("\n".join([*lines, extra]), encoding="utf-8")
        return load_config(self.config_file)

    def executor(self, writes="ask", observers=None, only=None, **settings):
        config = self.configure(writes, **settings)
        self._executors.append(Executor(Searcher(self.index, apis=only, config=config), config, **observers or {}))
        return self._executors[-1]

    def received(self, *methods):
        requests = [*self.cloud.requests, *self.lab.requests]
        return [f"{each.method} {each.path}" for each in requests if not methods or each.method in methods]

    def writes(self):
        return self.received("POST", "PUT", "PATCH", "DELETE")

    async def aclose(self):
        self.lab.gate.set()
        for executor in self._executors:
            await executor.aclose()


async def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        await asyncio.sleep(0.01)


def call(api, method, path, body=None):
    """The JavaScript of one request. `body` is JavaScript too."""
    return f'{api}.request({{method: "{method}", path: `{path}`{f", body: {body}" if body else ""}}})'
