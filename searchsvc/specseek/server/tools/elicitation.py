"""Asks the person at an MCP client to approve. The answer comes from the client's own dialog, never from the model.

On 2026-07-28 the tool's call returns the question and is then repeated with the answer. The state that goes to and fro
is the approval's id and needs no seal: the store checks that the run is the caller's own, on whichever replica.
"""

from typing import TYPE_CHECKING, Any

from mcp import MCPError
from mcp.server import ServerRequestContext
from mcp_types import (
    CallToolRequestParams,
    ClientCapabilities,
    ElicitationCapability,
    ElicitRequest,
    ElicitRequestFormParams,
    ElicitResult,
    FormElicitationCapability,
    InputRequiredResult,
)
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from specseek.errors import ConflictError, DeniedError
from specseek.execute import RunResult
from specseek.execute.gateway import Caller, may_approve
from specseek.settings import Config

if TYPE_CHECKING:
    from specseek.execute import Executor

_KEY = "approval"
_RUN_SECONDS = 45  # a longer run is answered as `running`, before the client gives up
_FORMS = ClientCapabilities(elicitation=ElicitationCapability(form=FormElicitationCapability()))
_FORM = {
    "type": "object",
    "properties": {"approve": {"type": "boolean", "title": "Approve and send", "default": False}},
    "required": ["approve"],
}


class Elicitation:
    """Whoever holds a token can script their client, so over HTTP only a role that may approve is ever asked."""

    def __init__(
        self, context: ServerRequestContext[Any], executor: "Executor", config: Config, caller: Caller
    ) -> None:
        self._context = context
        self._executor = executor
        self._caller = caller
        self._allowed = may_approve(config, caller)

    async def resume(self, params: CallToolRequestParams) -> RunResult | InputRequiredResult:
        """The repeated call. The code in its arguments is not run again."""
        if not self._allowed:
            raise DeniedError("approval_denied", "This token's role may not approve.", "Ask a person to approve.")
        answer = (params.input_responses or {}).get(_KEY)
        return await self._decide(params.request_state or "", answer if isinstance(answer, ElicitResult) else None)

    async def settle(self, result: RunResult) -> RunResult | InputRequiredResult:
        """Ask, where the run waits for a person and one can be asked here."""
        session = self._context.session
        waits = result.status == "pending_approval" or result.plan
        if not (waits and result.approval_id and self._allowed and session.check_client_capability(_FORMS)):
            return result
        approval = await self._executor.approval(result.approval_id, self._caller)
        if approval.status != "pending":
            return result
        if self._context.protocol_version in MODERN_PROTOCOL_VERSIONS:
            question = ElicitRequest(params=ElicitRequestFormParams(message=approval.text(), requested_schema=_FORM))
            return InputRequiredResult(input_requests={_KEY: question}, request_state=approval.approval_id)
        try:
            answer = await session.elicit_form(approval.text(), _FORM, self._context.request_id)
        except MCPError:
            return result
        return await self._decide(approval.approval_id, answer)

    async def _decide(self, approval_id: str, answer: ElicitResult | None) -> RunResult | InputRequiredResult:
        """A dismissed dialog decides nothing: the run still waits, for the console or the command line."""
        executor, caller = self._executor, self._caller
        try:
            if answer and answer.action == "accept" and (answer.content or {}).get("approve") is True:
                return await self.settle(await executor.approve(approval_id, caller, elicited=True, wait=_RUN_SECONDS))
            if answer and answer.action != "cancel":
                return await executor.deny(approval_id, caller, elicited=True)
        except ConflictError:
            pass  # someone else decided meanwhile, or it expired; the run says which
        return await executor.poll((await executor.approval(approval_id, caller)).run_id, caller)
