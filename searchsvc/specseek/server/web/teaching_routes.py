"""A person says which operation is right for a query: as a label for evaluations, or as a phrase for search."""

import asyncio
from contextlib import closing
from pathlib import Path
from typing import Annotated

from fastapi import FastAPI, Request, Response
from msgspec import Meta, Struct

from specseek import labels, store
from specseek.access import Caller
from specseek.errors import DeniedError, LimitError, UnavailableError
from specseek.search import NOT_BLANK, Question
from specseek.server.authentication import require_token
from specseek.server.logs import log
from specseek.server.service import Service
from specseek.server.shapes import StrictRequest
from specseek.server.web.openapi import ServiceSpec
from specseek.server.web.replies import read_body, reply
from specseek.server.web.search_routes import measured

_MAX_PHRASE_CHARS = 200

_Name = Annotated[str, Meta(max_length=300)]


class Marking(StrictRequest, frozen=True, kw_only=True):
    query: Annotated[str, Meta(max_length=500, extra_json_schema=NOT_BLANK)]
    api: _Name
    method: _Name
    path: Annotated[str, Meta(max_length=4000, description="Exactly as it is written in the spec.")]
    scoped: Annotated[bool, Meta(description="Whether only this API was searched. A label records that.")] = False
    right: Annotated[bool, Meta(description="False undoes an earlier marking.")] = True


class Marked(Struct, frozen=True):
    query: Annotated[str, Meta(description="The query as it is stored.")]
    taken_from: Annotated[list[str], Meta(description="Other operations of the API that had this phrase.")]


def add_teaching_routes(app: FastAPI, service: Service, spec: ServiceSpec) -> None:
    async def checked(request: Request, tool: str) -> tuple[Caller, Marking, str]:
        """Checks the caller and the body. Also returns the query, joined into one line."""
        with measured(service, request, tool) as call:
            if not service.may_teach(require_token(call.caller)):
                reason = "Only a person who may approve can mark the right operation."
                raise DeniedError("may_not_teach", reason, "Use a token whose role has `approve = true`.")
            asked = await read_body(request, Marking)
            await service.describe(call, asked.api, asked.method, asked.path)  # it exists, and this caller sees it
        return call.caller, asked, " ".join(Question(asked.query).checked().query.split())

    @app.post("/v1/labels", tags=["teaching"], **spec.route(Marked, body=Marking, errors=(404, 429)))
    async def add_label(request: Request) -> Response:
        """Add the query to the set that `specseek queries export` writes. It changes no ranking."""
        caller, asked, query = await checked(request, "label")

        def keep() -> str:
            from specseek.gateway import redacted_query

            route, kept = (asked.api, asked.method.upper(), asked.path), redacted_query(query)
            mark = store.usage.Mark(caller.name, kept, (asked.api,) * asked.scoped, route)
            with closing(store.Database(service.config)) as database, database.transaction() as connection:
                store.usage.set_mark(connection, mark, is_right=asked.right)
            return kept

        return reply(Marked(await asyncio.to_thread(keep), []))

    @app.post("/v1/phrases", tags=["teaching"], **spec.route(Marked, body=Marking, errors=(404, 429)))
    async def teach_phrase(request: Request) -> Response:
        """Add the query to the operation's phrases. From then on, it puts that operation first for everyone."""
        caller, asked, query = await checked(request, "teach")
        if len(query) > _MAX_PHRASE_CHARS:
            reason = f"A phrase has at most {_MAX_PHRASE_CHARS} characters."
            raise LimitError("phrase_too_long", reason, "Shorten it to the words that matter.")
        file, route = Path(service.config.locate(service.config.phrases)), f"{asked.method.upper()} {asked.path}"
        try:
            others = await asyncio.to_thread(labels.teach_phrase, file, asked.api, route, query, is_right=asked.right)
        except OSError as error:
            reason = f"The service cannot write {file.name}: {error.strerror}."
            raise UnavailableError(
                "phrases_not_written", reason, "Add it to the query set, or edit the file."
            ) from None
        log("phrase_taught" if asked.right else "phrase_removed", caller=caller.name, api=asked.api, operation=route)
        return reply(Marked(query, others))
