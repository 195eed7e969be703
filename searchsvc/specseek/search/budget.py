"""Turns a ranking into an answer within a token budget. The likeliest hits get the tokens first."""

from collections.abc import Sequence

from msgspec.structs import replace

from specseek.search.answer import HEADING, Answer, Hit
from specseek.search.hits import HitWriter
from specseek.search.ranking import Ranked, Ranking
from specseek.search.request import DEFAULT_TOKENS, SearchOptions
from specseek.snippets import count_tokens, plain_text

USUAL_HITS, MOST_HITS = 20, 24  # the default limits; the second applies when the ranking is in doubt
# Probabilities. A likely hit gets its call before the remaining hits get their lines, and a possible hit after that.
_LIKELY, _POSSIBLE = 0.3, 0.1
_MOST_IN_FULL = 6
_FIRST_LINES = 10  # without a limit, this many lines are added before the second call
_NOTE_TOKENS = 70
_DOUBT = "Not confident: the API may not do this."
_UNCLEAR = "No hit is a clear match."


def no_hits(offset: int) -> Answer:
    return Answer(False, [], "No operation is left at this offset." if offset else "No operation is in scope.", offset)


def compose(writer: HitWriter, ranking: Ranking, options: SearchOptions) -> Answer:
    offset, limit, max_tokens = options.offset, options.limit, options.max_tokens or DEFAULT_TOKENS
    is_unclear = not limit and not offset and ranking.hits[0].score < _LIKELY
    in_doubt = is_unclear or not ranking.confident
    ranked = ranking.hits[offset : offset + (limit or (MOST_HITS if in_doubt else USUAL_HITS))]
    if not ranked:
        return no_hits(offset)
    doubt = _doubt(writer, ranking, ranked[0].api, max_chars=max_tokens // 2) if in_doubt else ""
    page = _Page(writer, ranking, ranked, offset, room=max_tokens - count_tokens(HEADING + doubt) - _NOTE_TOKENS)
    page.add_calls(1)
    if limit:
        page.add_lines(limit)
        page.add_calls(limit)
    else:
        likely, possible = (
            sum(each.score >= least for each in ranked[:_MOST_IN_FULL]) for least in (_LIKELY, _POSSIBLE)
        )
        page.add_lines(_FIRST_LINES)
        page.add_calls(1 if in_doubt else likely)
        page.add_lines(len(ranked))
        # A caller who raises the budget wants more calls.
        page.add_calls(len(ranked) if max_tokens > DEFAULT_TOKENS else 1 if in_doubt else possible)

    hits, listed = page.hits, page.listed
    has_more = len(ranking.hits) > offset + listed
    answer = Answer(ranking.confident, hits, "", offset, listed, offset + listed if has_more else None)
    if page.room < 0:
        return _squeezed(answer, max_tokens)
    notes = [doubt]
    if page.full < len(hits):
        notes.append(
            f"[From hit {offset + page.full + 1} on, calls are left out: open one in detail, or raise max_tokens.]"
        )
    if listed < len(hits):
        notes.append(f"[{len(hits) - listed} more hits did not fit: go on with offset={offset + listed}.]")
    return replace(answer, note=" ".join(filter(None, notes)))


class _Page:
    """The first `listed` hits are shown as a line. The first `full` of those also show their call."""

    def __init__(self, writer: HitWriter, ranking: Ranking, ranked: Sequence[Ranked], offset: int, room: int) -> None:
        self._writer, self._ranked = writer, ranked
        self.hits: list[Hit] = writer.brief(ranked, ranking.hits)
        self._last_place = offset + len(ranked)  # no line has a longer number
        self.listed, self.full, self.room = 1, 0, room - self._cost_of_lines(self.hits[:1])
        self._is_full = False

    def add_lines(self, until: int) -> None:
        """Adds lines up to hit `until`. Usually all fit, so it first counts them together, which is faster."""
        waiting = self.hits[self.listed : until]
        if waiting and not self._add_if_room(waiting):
            for hit in waiting:
                if not self._add_if_room([hit]):
                    break

    def _add_if_room(self, hits: Sequence[Hit]) -> bool:
        if (cost := self._cost_of_lines(hits)) > self.room:
            return False
        self.room -= cost
        self.listed += len(hits)
        return True

    def _cost_of_lines(self, hits: Sequence[Hit]) -> int:
        return count_tokens("\n".join([hit.line(self._last_place) for hit in hits])) + 1

    def add_calls(self, until: int) -> None:
        while self.full < min(until, self.listed) and not self._is_full:
            at = self.full
            self.hits[at], cost = self._writer.in_full(self.hits[at], self._ranked[at].position, self.room)
            self.room -= cost
            self.full += bool(cost)
            self._is_full = not cost


def _squeezed(answer: Answer, max_tokens: int) -> Answer:
    """Shortens the answer for a budget that is too small for the usual notes, or even for one long path."""
    doubt = "" if answer.confident else f"{_DOUBT} "
    for listed in (1, 0):
        note = f"{doubt}[The rest is left out: raise max_tokens, or go on with offset={answer.offset + listed}.]"
        answer = replace(answer, note=note, listed=listed)
        if answer.tokens() <= max_tokens:
            break
    return answer if answer.listed else replace(answer, next_offset=answer.offset)


def _doubt(writer: HitWriter, ranking: Ranking, api: str, max_chars: int) -> str:
    nouns = plain_text(", ".join(writer.index.segment(api).nouns), min(260, max_chars))
    advice = f" Search again with guesses, in {api}'s own words: {nouns}." if nouns else ""
    return (_UNCLEAR if ranking.confident else _DOUBT) + advice
