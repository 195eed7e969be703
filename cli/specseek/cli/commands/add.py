"""`specseek add`."""

import os
import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from msgspec.structs import asdict

from specseek.cli.commands.policy import counts_in_words
from specseek.cli.options import ConfigOption, IndexOption, JsonOption
from specseek.cli.output import FOUND_SOMETHING, show, show_json, tell
from specseek.cli.source_options import OverlayOption

if TYPE_CHECKING:
    from specseek.onboarding import Added

app = typer.Typer()
Text = str | None


@app.command()
def add(
    name: str,
    source: Annotated[str, typer.Argument(help="The spec's file or URL.")],
    base_url: Annotated[Text, typer.Option(metavar="URL", help="The API's address, including its base path.")] = None,
    auth_env: Annotated[Text, typer.Option(metavar="VARIABLE", help="The variable that holds the secret.")] = None,
    auth_file: Annotated[Path | None, typer.Option(metavar="FILE", help="The file that holds the secret.")] = None,
    auth_command: Annotated[Text, typer.Option(metavar="COMMAND", help="A command that prints a token.")] = None,
    aws_region: Annotated[Text, typer.Option(metavar="REGION", help="Sign requests for this AWS region.")] = None,
    auth_type: Annotated[
        Literal["bearer", "basic"] | None, typer.Option(help="By default, what the spec says.")
    ] = None,
    auth_header: Annotated[Text, typer.Option(metavar="NAME", help="Send the secret in this header.")] = None,
    auth_query: Annotated[Text, typer.Option(metavar="NAME", help="Send it in this query parameter.")] = None,
    auth_cookie: Annotated[Text, typer.Option(metavar="NAME", help="Send it in this cookie.")] = None,
    auth_prefix: Annotated[Text, typer.Option(metavar="TEXT", help="Text before the secret, such as 'token '.")] = None,
    username: Annotated[Text, typer.Option(metavar="NAME", help="For basic auth; the secret is the password.")] = None,
    client_id: Annotated[Text, typer.Option(metavar="ID", help="For OAuth2; the secret is the client secret.")] = None,
    token_url: Annotated[Text, typer.Option(metavar="URL", help="For OAuth2. By default, the spec's.")] = None,
    scope: Annotated[list[str] | None, typer.Option(metavar="NAME", help="An OAuth2 scope. Repeatable.")] = None,
    writes: Annotated[
        Literal["deny", "ask", "allow"] | None, typer.Option(help="Whether agents may write. Default: deny.")
    ] = None,
    spec_auth_env: Annotated[
        Text, typer.Option(metavar="VARIABLE", help="The variable with a private spec's Authorization header.")
    ] = None,
    overlay: OverlayOption = None,
    read: Annotated[Text, typer.Option("--try", metavar="PATH", help="The read to try.")] = None,
    no_try: Annotated[bool, typer.Option("--no-try", help="Send no request to the API.")] = False,
    replace: Annotated[
        bool, typer.Option("--replace", help="Replace the source and the servers of an existing NAME.")
    ] = False,
    rules: Annotated[
        bool | None,
        typer.Option("--write-rules/--no-write-rules", help="Write the suggested rules. By default, it asks."),
    ] = None,
    index: IndexOption = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Set up an API so that agents can call it. It saves the config, indexes, tries a read and suggests rules."""
    from specseek.cli.progress import showing_progress
    from specseek.cli.warning import warn_of_config
    from specseek.onboarding import add_api
    from specseek.settings import expand_home

    auth = _given(
        type=auth_type or (aws_region and "aws") or (auth_command and "command"),
        region=aws_region,
        command=auth_command and _words(auth_command),
        header=auth_header,
        query=auth_query,
        cookie=auth_cookie,
        prefix=auth_prefix,
        username=username,
        client_id=client_id,
        token_url=token_url,
        scopes=scope,
        env=auth_env,
        file=auth_file and str(expand_home(auth_file).absolute()),
    )
    settings = _given(
        base_url=base_url, writes=writes, auth=auth, spec_auth=_given(env=spec_auth_env), overlays=overlay
    )
    with showing_progress() as progress:
        added = add_api(
            name,
            source,
            settings,
            index=index,
            config_file=config,
            read=not no_try and (read or True),
            replace=replace,
            progress=progress,
        )
    trial = added.trial
    if as_json:
        show_json(asdict(added) | {"rules_written": _offer_rules(added, bool(rules), tell)})
    else:
        show(f"Indexed {added.name}: {added.operations} operations.\nWrote [apis.{added.name}] to {added.config}.")
        if sent := added.entry.get("auth"):
            show("Auth: " + ", ".join(f"{key} = {value!r}" for key, value in sent.items()))
        if trial and trial.ok:
            show(f"{trial.request} answered {trial.status}.")
        show(counts_in_words(added.counts))
        _offer_rules(added, rules, show)
    for flaw in added.idle_actions:
        tell(f"warning: {flaw}")
    if added.warnings:
        tell(f"warning: the spec has {added.warnings} flaws, which `specseek validate` lists.")
    warn_of_config(index, config)
    if trial is None and not no_try:
        tell("No read was tried, since each needs an id. Name one with --try PATH.")
    if trial and trial.error:
        tell(f"{trial.request} failed. {trial.error['reason']}\n{trial.error['action']}")
        raise typer.Exit(FOUND_SOMETHING)


def _offer_rules(added: "Added", answer: bool | None, say: Callable[[str], None]) -> bool:
    """Returns whether the rules were written. That happens only if the operator agrees."""
    from specseek.onboarding import append_rules, rules_as_toml

    if not added.suggestions:
        return False
    reads, rules = sum(one.effect == "read" for one in added.suggestions), rules_as_toml(added.suggestions)
    say(f"POSTs that look like reads: {reads}. Reads that may return secrets: {len(added.suggestions) - reads}.")
    asks = answer is None and sys.stdin.isatty() and sys.stdout.isatty()
    if asks or answer:
        say(f"\n{rules}")
    if not (typer.confirm("Write these rules to the config?") if asks else answer):
        say(f"`specseek policy {added.name}` shows the suggested rules, and `add` with --write-rules writes them.")
        return False
    append_rules(Path(added.config), rules)
    say(f"Wrote these rules to {added.config}.")
    return True


def _words(command: str) -> list[str]:
    try:
        return shlex.split(command, posix=os.name != "nt")
    except ValueError as error:
        raise typer.BadParameter(f"{error}.", param_hint="--auth-command") from None


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value not in (None, [], {})}
