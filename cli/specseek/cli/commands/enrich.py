"""`specseek enrich`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from specseek.cli.llm_tasks import (
    AGENT,
    AnswerOption,
    ApisArgument,
    AuthorOption,
    DryRunOption,
    LanguagesOption,
    PrintTaskOption,
    going_on,
    handing_in,
    only_one,
    read_answer,
    typed,
)
from specseek.cli.options import ConfigOption, IndexOption, JsonOption
from specseek.cli.output import FOUND_SOMETHING, show, show_json, tell

if TYPE_CHECKING:
    from specseek.teaching import Chat, Enriched, PhraseWriting

app = typer.Typer()

_NAMED = 5


@app.command()
def enrich(
    apis: ApisArgument = None,
    languages: LanguagesOption = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the phrases to this file.")] = None,
    batch: Annotated[int | None, typer.Option(min=1, metavar="N", help="Operations in one request or task.")] = None,
    rewrite: Annotated[bool, typer.Option("--rewrite", help="Also rewrite another model's phrases.")] = False,
    from_use: Annotated[bool, typer.Option("--from-use", help="Propose phrases from searches that missed.")] = False,
    accept: Annotated[bool, typer.Option("--accept", help="Accept the proposed phrases.")] = False,
    dry_run: DryRunOption = False,
    print_task: PrintTaskOption = False,
    answer: AnswerOption = None,
    author: AuthorOption = None,
    index: IndexOption = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Teach search your users' words. Your language model writes phrases for each operation."""
    from specseek import teaching  # its parts load on first use, and those for proposals are slow to load
    from specseek.index import Index
    from specseek.settings import load_config

    only_one(dry_run=dry_run, print_task=print_task, answer=answer, accept=accept)
    only_one(from_use=from_use, language=languages)
    only_one(from_use=from_use, rewrite=rewrite)
    settings, codes, apis = load_config(config), teaching.read_languages(languages or ()), apis or []
    phrases = Path(settings.locate(settings.phrases))
    if accept:
        result = teaching.accept_proposals(out or teaching.proposals_beside(phrases), phrases, apis)
        show_json(result) if as_json else show(_summary(result) or "There are no proposed phrases.")
        return

    chat = None if print_task or answer else teaching.Chat(settings, tell)
    model, opened = chat.settings.model if chat else author or AGENT, Index.open(index)
    work: PhraseWriting = (
        teaching.Proposals(opened, apis, out or teaching.proposals_beside(phrases), author=model, config=settings)
        if from_use
        else teaching.Enrichment(opened, apis, out or phrases, author=model, languages=codes, rewrite=rewrite)
    )
    if print_task:
        same = typed(language=",".join(codes), out=out, rewrite=rewrite, from_use=from_use, index=index, config=config)
        api, count, task = work.next_task(batch) or ("", 0, "No operation needs phrases. Nothing is left to do.")
        task += handing_in(["enrich", api, *same], f"{api}-phrases.json", author) * bool(count)
        task += going_on(["enrich", *apis, *same, *typed(batch=batch, by=author)], work.due - count, "operations")
        show_json({"task": task, "operations": count, "left": work.due - count}) if as_json else show(task)
        return
    if answer:
        work.read_answer(read_answer(answer))
    elif chat:
        _ask(work, chat, batch, dry_run)
    result = work.result()
    has_failed = bool(result.missing and chat and not dry_run)
    show_json(result) if as_json else show(_summary(result, has_failed) or "No operation needs phrases.")
    if from_use and result.phrases:
        tell("Search does not use them yet. Delete the wrong ones, and then run the command with --accept.")
    if has_failed:
        raise typer.Exit(FOUND_SOMETHING)


def _ask(work: "PhraseWriting", chat: "Chat", batch: int | None, dry_run: bool) -> None:
    from specseek.cli.progress import showing_count

    outgoing = work.outgoing(chat, batch)
    if work.due:
        tell(f"Operations that need phrases: {work.due:,}. {'Would send' if dry_run else 'Sending'} {outgoing}.")
    if not dry_run:
        with showing_count(work.due, "operations") as progress:
            work.run(chat, batch, progress)


def _summary(result: "Enriched", has_failed: bool = False) -> str:
    lines = [f"Wrote {result.phrases:,} phrases for {result.operations:,} operations to {result.file}."]
    lines = lines * bool(result.operations) + [f"Already up to date: {result.up_to_date:,}."] * bool(result.up_to_date)
    if result.removed:
        lines.append(f"Operations that no longer exist, whose phrases were removed: {result.removed:,}.")
    if has_failed:
        named = "; ".join(result.missing[:_NAMED]) + "; …" * (len(result.missing) > _NAMED)
        lines.append(f"The model gave nothing usable for {len(result.missing):,}, so the next run asks again: {named}")
    elif result.missing:
        lines.append(f"Still without phrases: {len(result.missing):,}.")
    return "\n".join(lines)
