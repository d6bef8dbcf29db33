"""The text that the speed benchmark runs on."""

import random
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from incharacter.core.dialogue import Dialogue, Persona, Turn, get_speaker_texts
from incharacter.core.messages import parse_history
from incharacter.core.text import normalize_text
from incharacter.evaluation.chat import ChatSet, Script
from incharacter.evaluation.checker_sets import load_checker_set
from incharacter.evaluation.sample import draw_seeded_sample
from incharacter.nli.checker import Case
from incharacter.retrieval.bank import load_default_exchanges
from incharacter.tasks.datasets import MissingDataError, load_convai2_episodes
from incharacter.tasks.examples import RankingExample, iter_ranking_examples

_CANDIDATE_COUNT = 20


@dataclass(frozen=True)
class WorkloadSizes:
    """The maximum number of each kind of item in a `Workload`."""

    script_count: int
    pair_count: int
    ranked_turn_count: int
    dialogue_count: int = 300


@dataclass(frozen=True)
class Workload:
    """The inputs of the speed benchmark, with their provenance."""

    scripts: Sequence[Script]
    pairs: Sequence[tuple[str, str]]
    """A persona fact, and an utterance from that persona's chat."""
    examples: Sequence[RankingExample]
    dialogues: Sequence[Dialogue]
    """Whole dialogues, for the proxy and the audit."""
    note: str
    provenance: dict[str, Any]
    data_directory: Path | None = None

    @cached_property
    def lines(self) -> list[str]:
        """The text of every turn of `dialogues`."""
        return [turn.text for dialogue in self.dialogues for turn in dialogue.turns]

    @cached_property
    def facts(self) -> list[str]:
        """The distinct facts and turns of several personas, so some contradict each other."""
        persona_facts = [fact for dialogue in self.dialogues for fact in dialogue.persona.facts]
        return list(dict.fromkeys([*persona_facts, *self.lines]))

    @cached_property
    def roleplay_cases(self) -> list[Case]:
        """RP-Bench's consistent turns, at most one for each dialogue. Empty without that file."""
        with suppress(MissingDataError):
            if self.data_directory:
                rows = load_checker_set("rp-bench", self.data_directory).examples
                return [row.case for row in rows if not row.contradicts][: len(self.dialogues)]
        return []

    @classmethod
    def load(cls, data_directory: Path, sizes: WorkloadSizes, seed: int = 0) -> Workload:
        """Sample `sizes` with `seed` from ConvAI2 in `data_directory`, else packaged text."""
        try:
            split = load_convai2_episodes(data_directory)
        except MissingDataError:
            return cls._load_packaged(sizes, seed)
        dialogues = [episode.to_dialogue() for episode in split.examples]
        scripts = [Script(d.persona, get_speaker_texts("partner", d.turns)) for d in dialogues]
        pairs = _build_pairs((d.persona, get_speaker_texts("bot", d.turns)) for d in dialogues)
        examples = [
            example for episode in split.examples for example in iter_ranking_examples(episode)
        ]
        return cls(
            draw_seeded_sample(
                [script for script in scripts if script.messages], sizes.script_count, seed
            ),
            draw_seeded_sample(pairs, sizes.pair_count, seed),
            # Whole dialogues in order, as an evaluation reads them.
            [e for e in examples if e.candidates][: sizes.ranked_turn_count]
            or _sample_bank_examples(scripts, sizes.ranked_turn_count, seed),
            draw_seeded_sample(dialogues, sizes.dialogue_count, seed),
            f"The text is from {split.name} (seed {seed}).",
            {"data": {split.name: {"checksum": split.checksum}}, "seed": seed},
            data_directory,
        )

    @classmethod
    def _load_packaged(cls, sizes: WorkloadSizes, seed: int) -> Workload:
        chats = ChatSet.load("valid")
        pairs = _build_pairs((script.persona, script.messages) for script in chats.interviews)
        pairs += _build_pairs((script.persona, script.messages) for script in chats.small_talk)
        return cls(
            draw_seeded_sample(chats.small_talk, sizes.script_count, seed),
            draw_seeded_sample(pairs, sizes.pair_count, seed),
            _sample_bank_examples(chats.small_talk, sizes.ranked_turn_count, seed),
            _sample_bank_dialogues(chats.small_talk, sizes.dialogue_count, seed),
            "ConvAI2 is not in the data directory, so the text is the packaged, model-written "
            "small talk. For real dialogues: incharacter data fetch convai2",
            {"data": {chats.name: {"checksum": chats.checksum}}, "seed": seed},
        )


def _build_pairs(chats: Iterable[tuple[Persona, Sequence[str]]]) -> list[tuple[str, str]]:
    pairs = ((f, line) for persona, lines in chats for line in lines for f in persona.facts)
    return [(normalize_text(fact), normalize_text(line)) for fact, line in dict.fromkeys(pairs)]


def _sample_bank_dialogues(scripts: Sequence[Script], count: int, seed: int) -> list[Dialogue]:
    rng, exchanges = random.Random(seed), load_default_exchanges()
    transcripts = (
        [text for pair in rng.sample(exchanges, 7) for text in pair] for _ in range(count)
    )
    return [
        Dialogue(parse_history([*transcript, ""])[:-1], rng.choice(scripts).persona)
        for transcript in transcripts
    ]


def _sample_bank_examples(scripts: Sequence[Script], count: int, seed: int) -> list[RankingExample]:
    rng, exchanges = random.Random(seed), load_default_exchanges()
    examples = []
    for _ in range(count):
        sampled = rng.sample(exchanges, _CANDIDATE_COUNT)
        history, replies = (Turn("partner", sampled[0].message),), tuple(e.reply for e in sampled)
        examples.append(RankingExample(rng.choice(scripts).persona, history, replies, replies[0]))
    return examples
