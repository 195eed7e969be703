"""Commands that run scripts, approve or deny their requests, and show their records."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from specseek.cli.options import ApisOption, ConfigOption, IndexOption, JsonOption
from specseek.cli.output import FOUND_SOMETHING, show, show_json, tell

app = typer.Typer()
runs_app = typer.Typer(help="List, inspect, follow and cancel runs.", no_args_is_help=True)
recipes_app = typer.Typer(help="Save scripts for other scripts to call.", no_args_is_help=True)
app.add_typer(runs_app, name="runs")
app.add_typer(recipes_app, name="recipes")

RunId = Annotated[str, typer.Argument(metavar="RUN_ID")]
ApprovalId = Annotated[str, typer.Argument(metavar="APPROVAL_ID")]
TokensOption = Annotated[int | None, typer.Option("--max-tokens", min=1, help="The result's token budget.")]


@app.command()
def execute(
    file: Annotated[str, typer.Argument(metavar="FILE", help="JavaScript, or - for standard input.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Send the reads, and only list the writes.")] = False,
    read_only: Annotated[bool, typer.Option("--read-only", help="Refuse every write.")] = False,
    long: Annotated[bool, typer.Option("--long", help="Allow the longer time of a background run.")] = False,
    key: Annotated[
        str | None, typer.Option("--idempotency-key", help="A retry with this key returns the first run.")
    ] = None,
    max_tokens: TokensOption = None,
    as_json: JsonOption = False,
    index: IndexOption = None,
    config: ConfigOption = None,
) -> None:
    """Run a script against the indexed APIs."""
    from specseek.cli.running import Operator, read_script
    from specseek.cli.warning import warn_of_config

    warn_of_config(index, config, quick=True)
    with Operator(index, config) as operator:
        code = read_script(file, operator.config.execute.max_code_bytes)
        operator.stop_in_order(as_json)
        options = {"dry_run": dry_run, "background": long, "idempotency_key": key, "max_tokens": max_tokens}
        result = operator.do(operator.executor.execute(code, operator.caller, read_only=read_only, **options))  # type: ignore[arg-type]
        if result.status == "running":
            tell(f"Started {result.run_id}.")
            result = operator.wait_for(result.run_id, max_tokens)
        operator.report(result, as_json)


@app.command()
def approve(
    approval_id: ApprovalId,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    as_json: JsonOption = False,
    index: IndexOption = None,
    config: ConfigOption = None,
) -> None:
    """Approve a pending request or plan. It shows the request, asks you to confirm, and resumes the run."""
    from specseek.cli.running import Operator
    from specseek.errors import DeniedError
    from specseek.runs import require_pending

    with Operator(index, config) as operator:
        approval = operator.do(operator.executor.history.approval(approval_id, operator.caller))
        require_pending(approval)
        tell(approval.text())
        if not yes:
            typer.echo("\nApprove? [y/N] ", nl=False, err=True)
            if sys.stdin.readline().strip().lower() not in ("y", "yes"):
                action = f"It is still pending. To end its run, use `specseek deny {approval_id}`."
                refusal = DeniedError("not_approved", "Not approved: nothing was sent.", action)
                if as_json:
                    pending = {"run_id": approval.run_id, "status": "pending_approval", "approval_id": approval_id}
                    show_json({**pending, "result": None, "logs": [], "error": refusal.as_dict()})
                tell(str(refusal))
                raise typer.Exit(FOUND_SOMETHING)
        operator.stop_in_order(as_json)
        operator.report(operator.do(operator.executor.approve(approval_id, operator.caller)), as_json)


@app.command()
def deny(
    approval_id: ApprovalId,
    reason: Annotated[str, typer.Option(help="Why. The agent is told.")] = "",
    as_json: JsonOption = False,
    index: IndexOption = None,
    config: ConfigOption = None,
) -> None:
    """Deny a pending request or plan, which ends its run."""
    from specseek.cli.running import Operator

    with Operator(index, config) as operator:
        result = operator.do(operator.executor.deny(approval_id, operator.caller, reason=reason))
    show_json(result) if as_json else show(f"Denied. {result.run_id} has ended.")


@runs_app.command("list")
def list_runs(
    limit: Annotated[int, typer.Option(min=1, help="How many, newest first.")] = 50,
    status: Annotated[str | None, typer.Option(help="ok, error, pending_approval or running.")] = None,
    as_json: JsonOption = False,
    index: IndexOption = None,
    config: ConfigOption = None,
) -> None:
    """List runs, with the approvals that they wait for."""
    from specseek.cli.running import Operator, runs_table

    with Operator(index, config) as operator:
        found = operator.do(operator.executor.history.runs(operator.caller, limit=limit, status=status))
    show_json({"runs": found}) if as_json else show(runs_table(found))


@runs_app.command("show")
def show_run(
    run_id: RunId, as_json: JsonOption = False, index: IndexOption = None, config: ConfigOption = None
) -> None:
    """Show a run's code, requests and outcome, with secrets redacted."""
    from specseek.cli.running import Operator, run_text

    with Operator(index, config) as operator:
        detail = operator.do(operator.executor.history.show(run_id, operator.caller))
    show_json(detail) if as_json else show(run_text(detail))


@runs_app.command()
def wait(
    run_id: RunId,
    max_tokens: TokensOption = None,
    as_json: JsonOption = False,
    index: IndexOption = None,
    config: ConfigOption = None,
) -> None:
    """Wait for one of your runs, and print its result. If its process has died, resume it here."""
    from specseek.cli.running import Operator

    with Operator(index, config) as operator:
        operator.stop_in_order(as_json)
        operator.report(operator.wait_for(run_id, max_tokens), as_json)


@runs_app.command()
def read(
    handle: Annotated[str, typer.Argument(metavar="HANDLE", help="A handle from a truncated result.")],
    max_tokens: TokensOption = None,
    as_json: JsonOption = False,
    index: IndexOption = None,
    config: ConfigOption = None,
) -> None:
    """Read more of a truncated result. The script does not run again."""
    from specseek.cli.running import Operator

    with Operator(index, config) as operator:
        operator.report(operator.do(operator.executor.read(handle, operator.caller, max_tokens=max_tokens)), as_json)


@runs_app.command()
def cancel(run_id: RunId, as_json: JsonOption = False, index: IndexOption = None, config: ConfigOption = None) -> None:
    """Stop a run, or withdraw its pending approval."""
    from specseek.cli.running import Operator

    with Operator(index, config) as operator:
        result = operator.do(operator.executor.cancel(run_id, operator.caller))
    said = (
        result.error.reason if result.error else "It stops shortly." if result.status == "running" else "It had ended."
    )
    show_json(result) if as_json else show("\n".join([f"{run_id}: {said}", *(write.line() for write in result.writes)]))


@app.command()
def audit(
    run_id: Annotated[str | None, typer.Option("--run", metavar="RUN_ID", help="Only this run.")] = None,
    caller: Annotated[str | None, typer.Option(metavar="NAME", help="Only this caller.")] = None,
    apis: ApisOption = None,
    method: Annotated[str | None, typer.Option(help="Only requests with this method.")] = None,
    event: Annotated[
        str | None, typer.Option(help="run, sending, request, approval, token, account or expiry.")
    ] = None,
    since: Annotated[str | None, typer.Option(metavar="WHEN", help="An ISO date or time, or an age: 2h, 7d.")] = None,
    until: Annotated[str | None, typer.Option(metavar="WHEN", help="The same, and exclusive.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Only this many of the newest.")] = None,
    verify: Annotated[bool, typer.Option("--verify", help="Check that nothing was changed or removed.")] = False,
    head: Annotated[str | None, typer.Option(metavar="HASH", help="Also check a head hash that you saved.")] = None,
    as_json: JsonOption = False,
    index: IndexOption = None,
    config: ConfigOption = None,
) -> None:
    """Export the audit log as JSON lines, or verify it."""
    from specseek.cli.auditing import export_audit, moment_of, verify_audit
    from specseek.settings import load_config
    from specseek.store import AuditFilter

    if verify or head:
        verify_audit(load_config(config), head, as_json)
    else:
        times = moment_of(since), moment_of(until)
        export_audit(
            load_config(config),
            AuditFilter(run_id, caller, apis or (), method and method.upper(), event, *times, limit),
            as_json,
        )


@recipes_app.command("list")
def list_recipes(as_json: JsonOption = False, config: ConfigOption = None) -> None:
    """List the saved recipes."""
    from specseek.execute import load_recipes
    from specseek.settings import load_config

    found = list(load_recipes(load_config(config)).values())
    none = "No recipes are saved. Try `specseek recipes add blue_green`."
    show_json({"recipes": found}) if as_json else show("\n".join(recipe.usage for recipe in found) or none)


@recipes_app.command("add")
def add_recipe(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A NAME.js file, or blue_green for CloudSim's.")],
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Check a recipe and save it."""
    from specseek.cloudsim import SPEC_PATH
    from specseek.execute import read_recipe, recipe_folder
    from specseek.settings import load_config, make_private, write_texts

    shipped = SPEC_PATH.with_name(f"{file.name.replace('-', '_')}.js")
    recipe = read_recipe(shipped if not file.exists() and shipped.exists() else file)
    saved = make_private(recipe_folder(load_config(config))) / f"{recipe.name}.js"
    write_texts({saved: recipe.code})
    show_json({"recipe": recipe, "file": str(saved)}) if as_json else show(f"Saved {saved}\n{recipe.usage}")
