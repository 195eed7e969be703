"""Builds the result that the caller gets when a run ends, or pauses for approval."""

import asyncio

from msgspec.structs import replace

from specseek.gateway import LARGE_BYTES, bounded
from specseek.runs.journal import Grant
from specseek.runs.precision import Precision
from specseek.runs.records import RunResult
from specseek.runs.run import Run, Stop
from specseek.sandbox import Ending
from specseek.spec import decode_exact
from specseek.store import fit

_ERROR_BODY_TOKENS = 600


def paused(run: Run, grant: Grant, *, why_again: str, advice: str) -> Stop:
    approval = run.ask([grant], plan=False, note=f"{why_again} {advice}".strip())
    note = (
        f"{approval.note} {grant.proposal.method} {grant.proposal.url} waits for a person, who decides with "
        f"`specseek approve {approval.approval_id}` or in the console. Do not run the script again: poll this run."
    )
    return Stop(run.snapshot("pending_approval", note, approval_id=approval.approval_id), None, approval)


async def ended(run: Run, ending: Ending, precision: Precision) -> Stop:
    error, redactor = ending.error, run.redactor

    def results() -> tuple[RunResult, RunResult]:
        value = precision.restored(decode_exact(ending.value), strict=False)
        shown_error = error and replace(error, body=fit(error.body, _ERROR_BODY_TOKENS)[0])
        result = run.snapshot("error" if error else "ok", result=value, error=shown_error)
        redacted = {"result": bounded(redactor.output(value)), "error": error and redactor.failure(error)}
        return result, replace(result, logs=redactor.output(result.logs), **redacted)

    is_large = len(ending.value) > LARGE_BYTES or (error and error.body)
    result, audited = await asyncio.to_thread(results) if is_large else results()
    if run.state.dry_run:
        return _planned(run, result, audited)
    return Stop(result if error else replace(result, note=_caveats(run, result)), audited)


def _caveats(run: Run, result: RunResult) -> str:
    """Problems that the status "ok" would hide."""
    notes = []
    if codes := ", ".join(run.state.refused):
        notes.append(f"Some requests were refused and not sent ({codes}), and the script continued.")
    if failed := sum(write.has_failed for write in result.writes):
        notes.append(f"The API answered {failed} write(s) with an error, and the script continued: see `writes`.")
    if run.numbered and result.result is None and not (notes or result.logs or result.writes):
        notes.append("The result is null. To get a value out of a script, `return` it.")
    return " ".join([*notes, result.note]).strip()


def _planned(run: Run, result: RunResult, audited: RunResult) -> Stop:
    plan, approval = sorted(run.state.plan, key=lambda request: request.number), None
    grants = [grant for _, grant in sorted(run.state.staged, key=lambda numbered: numbered[0])]
    note = f"Dry run: {len(plan)} write(s) were not sent, and the script got placeholder responses to them."
    if result.error and plan:
        note += " The script did not finish, so the plan is incomplete."
    if any(request.decision == "deny" for request in plan):
        note += " The policy denies some of them, so the real run would be refused."
    elif any(grant.proposal.decision == "ask" for grant in grants) and not result.error:
        approval = run.ask(grants, plan=True)
        note += f" To run it for real, a person approves the plan: `specseek approve {approval.approval_id}`."
    note, approval_id = f"{note} {result.note}".strip(), approval and approval.approval_id
    return Stop(replace(result, plan=plan, note=note, approval_id=approval_id), audited, approval)
