"""Generates operations by rule, to teach the model when a verb is an action and when it only names a resource."""

from collections import defaultdict
from collections.abc import Sequence
from random import Random
from string import Formatter

from specseek.index import Part, Says, Wording, words_in_part
from specseek.training.effects.examples import Examples, is_pair, written_uses
from specseek.training.effects.lexicon import READS, SAID_BY_KIND, EffectExample, Lexicon, with_ed, with_s
from specseek.training.effects.patterns import PATTERNS, SLOTS

_WEIGHTS = [pattern.weight for pattern in PATTERNS]
_BASES = ("", "", "/api", "/api/v1", "/admin", "/sys", "/app", "/v2", "/rest")


class OperationGenerator:
    def __init__(self, lexicon: Lexicon, examples: Examples, words: Sequence[str], random: Random) -> None:
        self._rows = {slot: [row for kind in kinds for row in lexicon.by_kind[kind]] for slot, kinds in SLOTS.items()}
        self._sizes = {slot: [len(row.chinese) for row in rows] for slot, rows in self._rows.items()}
        verbs = lexicon.chinese_verbs()
        real, prose = [one for found in examples.by_method.values() for one in found], examples.prose
        paths = {one.wording.path for one in real if one.answers <= READS}
        nouns = {word for path in paths for word in words_in_part(Part.PATH, path) if word.isalpha()}
        nouns |= {word for word, count in prose.as_noun.items() if count > prose.as_verb[word]}
        self._nouns = [word for word in words if word in nouns and lexicon.said_by([word]) is None]
        in_writes = written_uses(one for one in examples.written if not one.answers <= READS)
        in_reads = written_uses(one for one in examples.written if one.answers <= READS)
        pairs = (word for word in words if is_pair(word) and word not in verbs)
        self._pairs = [pair for pair in pairs if in_writes[pair] <= in_reads[pair]]
        self._descriptions: dict[Says | None, list[str]] = defaultdict(list)  # by their first word
        for one in real:
            said = lexicon.said_by(words_in_part(Part.DESCRIPTION, one.wording.description))
            if one.wording.description and (said is None or said in one.answers):
                self._descriptions[said].append(one.wording.description)
        self._random = random

    def example(self) -> EffectExample:
        random = self._random
        pattern = random.choices(PATTERNS, _WEIGHTS)[0]
        is_chinese = random.random() < 0.65
        title = random.choice((pattern.chinese if is_chinese else pattern.english).split("|"))
        name = random.choice(pattern.names.split("|"))
        slots = {field[0] for _, field, _, _ in Formatter().parse(f"{title}{name}{{n}}") if field} - {"x", "y"}
        rows = {slot: random.choices(self._rows[slot], self._sizes[slot])[0] for slot in sorted(slots)}
        english = {slot: self._word(row.english) for slot, row in rows.items()} | {"x": random.choice(self._nouns)}
        chinese = {slot: self._word(row.chinese) for slot, row in rows.items()}
        chinese |= {"x": random.choice(self._pairs), "y": english["x"].upper()}
        for slot, word in list(english.items()):
            english |= {f"{slot}s": with_s(word), f"{slot}d": with_ed(word)}
        title = title.format_map(chinese) if is_chinese else title.format_map(english).capitalize()
        thing = english[random.choice(("n", "ns", "x"))]
        wording = self._styled(title, name.format_map(english).split(), thing, pattern.shown)
        says = SAID_BY_KIND[rows[pattern.says].kind] if isinstance(pattern.says, str) else pattern.says
        if not is_chinese and title and wording.title == title:
            wording = self._described(wording, says, thing)
        lists = random.random() < (0.25 if says in READS else 0.02)
        # Its parts come from different alternatives, and only some of those say "list".
        answers = READS if says is Says.NOTHING and ({"l", "h"} & slots or wording.description) else frozenset({says})
        return EffectExample(wording._replace(lists=lists), answers)

    def _word(self, words: list[str]) -> str:
        """Prefers the start of the row, which has the most common words."""
        return words[int(len(words) * self._random.random() ** 1.5)]

    def _described(self, wording: Wording, says: Says, thing: str) -> Wording:
        """Often adds a real description. It agrees, or it starts with no verb and so must not affect the answer."""
        random = self._random
        agreeing = self._descriptions[Says.READ if says in READS else says]
        descriptions = random.choice((agreeing, self._descriptions[None], [], []))
        if descriptions is agreeing and agreeing and says in READS and random.random() < 0.3:
            verb = random.choice(random.choice(self._rows["b"]).english)  # alone, this title would sound like a write
            wording = wording._replace(title=random.choice((verb, f"{thing} {verb}", f"{verb} {thing}")))
        return wording._replace(description=random.choice(descriptions or [""]))

    def _styled(self, title: str, words: list[str], thing: str, shown: str) -> Wording:
        """Formats the operation in the style of a random spec generator, and often drops a part."""
        random = self._random
        groups = [group.split() for group in " ".join(words).split(" . ")]
        name = random.choice(("_", ".")).join(_camel(group) for group in groups)
        joiner = random.choice(("-", "_", "/", "", None, None, None, None))
        ending = random.choice("/./").join(_camel(group) if joiner is None else joiner.join(group) for group in groups)
        base = f"{random.choice(_BASES)}/{random.choice(self._nouns)}" * (random.random() < 0.6)
        base += f"/{_camel(thing.split())}" * (random.random() < 0.8)
        path = base + random.choice(("/{0}", "/{0}", "/{0}", "/{0}/{{id}}", "/{{id}}/{0}", "/{0}.do", ":{0}")).format(
            ending
        )
        plain_path = base + random.choice(("", "/{id}", f"/{random.choice(self._nouns)}"))
        if shown == "path":
            return Wording(path=path)
        styles = [(24, Wording(title, name, path)), (8, Wording(title, "", path))]
        if shown == "any part":
            styles += [
                (16, Wording("", name, path)),
                (8, Wording("", "", path)),
                (8, Wording("", name, random.choice(("", plain_path)))),
                (18, Wording(title, "", plain_path)),
                (8, Wording(title, random.choice(self._nouns), plain_path)),
                (4, Wording(title, f"get_{ending}", path)),  # a name that only repeats the method and the path
                (4, Wording(thing, "", plain_path, title)),
            ]
        return random.choices([style for _, style in styles], [weight for weight, _ in styles])[0]


def _camel(words: list[str]) -> str:
    return "".join([*words[:1], *map(str.capitalize, words[1:])])
