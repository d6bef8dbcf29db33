"""ParlAI teachers, on the loaders that `incharacter eval` uses."""

import logging
import random
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

from parlai.core.message import Message
from parlai.core.metrics import AverageMetric
from parlai.core.opt import Opt
from parlai.core.params import ParlaiParser
from parlai.core.teachers import FixedDialogTeacher

from incharacter.conversations import parlai_text
from incharacter.core.dialogue import get_last_message
from incharacter.nli.labels import LABELS
from incharacter.tasks import datasets
from incharacter.tasks.datasets import Split
from incharacter.tasks.examples import RankingExample, iter_ranking_examples
from incharacter.tasks.scoring import compute_ranking_metrics

logger = logging.getLogger(__name__)

KS = (1, 5, 10)
type Entry = tuple[Message, Any]
"""The message that the agent observes, and its source example."""


class _Teacher(FixedDialogTeacher):
    """Base class: serves the episodes that a subclass builds, with shuffled candidates."""

    task: ClassVar[str]
    splits: ClassVar[dict[str, str]]
    """The split for each of ParlAI's datatypes."""

    @classmethod
    def add_cmdline_args(cls, parser: ParlaiParser, partial_opt: Opt | None = None) -> ParlaiParser:
        super().add_cmdline_args(parser, partial_opt)
        add_argument = parser.add_argument_group("incharacter tasks").add_argument
        add_argument("--data", help="The data directory. Overrides INCHARACTER_DATA.")
        add_argument(
            "--candidate-seed", type=int, default=0, help="Seed for the candidates' order."
        )
        return parser

    def __init__(self, opt: Opt, shared: dict[str, Any] | None = None) -> None:
        super().__init__(opt, shared)
        self.id = self.task
        self.episodes: list[list[Entry]] = (
            shared["episodes"] if shared else self._load_episodes(opt)
        )
        self.reset()

    def _load_episodes(self, opt: Opt) -> list[list[Entry]]:
        datatype = self.datatype.partition(":")[0]
        split = self.splits.get(datatype) or [*self.splits.values()][-1]
        if datatype not in self.splits:
            logger.warning(
                "%s has no %s split, so this is its %s split.", self.task, datatype, split
            )
        return self._build_episodes(datasets.data_folder(opt.get("data")), split)

    def _build_episodes(self, data_directory: Path, split: str) -> list[list[Entry]]:
        raise NotImplementedError

    def _compute_metrics(self, example: Any, ranked_texts: Sequence[str]) -> dict[str, float]:
        return {}

    def share(self) -> dict[str, Any]:
        return {**super().share(), "episodes": self.episodes}

    def num_episodes(self) -> int:
        return len(self.episodes)

    def num_examples(self) -> int:
        return sum(map(len, self.episodes))

    def get(self, episode_idx: int, entry_idx: int = 0) -> Message:
        episode = self.episodes[episode_idx]
        fields = dict(episode[entry_idx][0])
        if candidates := fields.get("label_candidates"):
            # Files list the gold reply first or last.
            seed = f"{self.opt.get('candidate_seed', 0)} {episode_idx} {entry_idx}"
            fields["label_candidates"] = random.Random(seed).sample(candidates, len(candidates))
        is_last = entry_idx == len(episode) - 1
        return Message(fields, episode_done=is_last, example_index=(episode_idx, entry_idx))

    def custom_evaluation(
        self, teacher_action: Message, labels: Sequence[str] | None, model_response: Message
    ) -> None:
        ranked_texts = model_response.get("text_candidates")
        if ranked_texts and teacher_action.get("label_candidates"):
            episode, entry = teacher_action["example_index"]
            for name, score in self._compute_metrics(
                self.episodes[episode][entry][1], list(ranked_texts)
            ).items():
                self.metrics.add(name, AverageMetric(score))


def _create_entry(
    example: object, lines: Sequence[str], gold: str | None, candidates: Sequence[str]
) -> Entry:
    message = Message(text=parlai_text.join_lines(*lines))
    if gold is not None:
        message["labels"] = [gold]
    if candidates:
        message["label_candidates"] = candidates
    return message, example


def _warn_if_partial(split: Split[Any]) -> list[Any]:
    """Return the examples of `split`, and log a warning if it is partial."""
    if split.partial:
        logger.warning(
            "%s is partial: %s of %s.",
            split.name,
            f"{len(split.examples):,}",
            f"{split.official_count:,}",
        )
    return split.examples


def _format_persona_lines(prefix: str, facts: Sequence[str]) -> list[str]:
    return [f"{prefix} {fact}" for fact in facts]


class _RankingTeacher(_Teacher):
    def __init__(self, opt: Opt, shared: dict[str, Any] | None = None) -> None:
        super().__init__(opt, shared)
        # ParlAI's own hits@k ignores articles and punctuation, so a distractor can count as a hit.
        self.metrics.eval_pr = []

    def _compute_metrics(
        self, example: RankingExample, ranked_texts: Sequence[str]
    ) -> dict[str, float]:
        return compute_ranking_metrics(example, ranked_texts, KS)


class Convai2Teacher(_RankingTeacher):
    """ConvAI2 dialogues, with the personas in the first message of each episode."""

    task = "convai2"
    splits: ClassVar[dict[str, str]] = {"train": "train", "valid": "valid"}
    personas, wording = "self", "original"

    def _build_episodes(self, data_directory: Path, split: str) -> list[list[Entry]]:
        episode_split = datasets.load_convai2_episodes(
            data_directory, split, self.personas, self.wording
        )
        episodes = []
        for episode in episode_split.examples:
            entries: list[Entry] = []
            for example in iter_ranking_examples(episode):
                lines = [get_last_message(example.history)]
                if not entries:
                    lines[:0] = _format_persona_lines(
                        parlai_text.PARTNER_PERSONA, episode.partner_facts
                    )
                    lines[:0] = _format_persona_lines(parlai_text.BOT_PERSONA, episode.facts)
                entries.append(_create_entry(example, lines, example.gold, example.candidates))
            episodes.append(entries)
        turns = [entry for entries in episodes for entry in entries]
        _warn_if_partial(
            Split(episode_split.name, turns, datasets.CONVAI2_SPLITS[split], episode_split.checksum)
        )
        return [entries for entries in episodes if entries]


class ConsistencyTeacher(_RankingTeacher):
    """Dialogue NLI's re-ranking sets, one example per episode."""

    task = "consistency"
    splits: ClassVar[dict[str, str]] = {"valid": "valid"}
    names: tuple[str, ...] = datasets.CONSISTENCY_SETS

    def _build_episodes(self, data_directory: Path, split: str) -> list[list[Entry]]:
        consistency_sets = (datasets.load_consistency(data_directory, name) for name in self.names)
        return [
            [self._create_entry(example)]
            for consistency_set in consistency_sets
            for example in consistency_set.examples
        ]

    def _create_entry(self, example: RankingExample) -> Entry:
        turn_texts = [turn.text for turn in example.history] or [parlai_text.SILENCE]
        lines = _format_persona_lines(parlai_text.BOT_PERSONA, example.persona.facts) + turn_texts
        return _create_entry(example, lines, example.gold, example.candidates)


class DnliTeacher(_Teacher):
    """Dialogue NLI pairs, with the three NLI labels as candidates."""

    task = "dnli"
    splits: ClassVar[dict[str, str]] = {"train": "train", "valid": "dev", "test": "test"}

    def _build_episodes(self, data_directory: Path, split: str) -> list[list[Entry]]:
        episodes = []
        for pair in _warn_if_partial(datasets.load_dnli(data_directory, split)):
            lines = [
                f"{parlai_text.PREMISE} {pair.premise}",
                f"{parlai_text.HYPOTHESIS} {pair.hypothesis}",
            ]
            episodes.append([_create_entry(pair, lines, pair.label, LABELS)])
        return episodes


class MutualTeacher(_Teacher):
    """MuTual questions, scored by R@1, R@2 and MRR."""

    task = "mutual"
    splits = DnliTeacher.splits
    plus = False

    def _build_episodes(self, data_directory: Path, split: str) -> list[list[Entry]]:
        examples = _warn_if_partial(datasets.load_mutual(data_directory, split, self.plus))
        if unlabelled_count := sum(example.answer is None for example in examples):
            logger.warning(
                "%s hides the answers of %s examples, so they are not scored.",
                self.task,
                f"{unlabelled_count:,}",
            )
        episodes = []
        for example in examples:
            lines = [f"{speaker} : {text}" for speaker, text in example.turns]
            gold = None if example.answer is None else example.options[example.answer]
            episodes.append([_create_entry(gold, lines, gold, example.options)])
        return episodes

    def _compute_metrics(self, example: str, ranked_texts: Sequence[str]) -> dict[str, float]:
        reciprocal_rank = 1 / (ranked_texts.index(example) + 1) if example in ranked_texts else 0.0
        return {
            "r@1": float(reciprocal_rank == 1),
            "r@2": float(reciprocal_rank >= 0.5),
            "mrr": reciprocal_rank,
        }


class DecodeTeacher(_Teacher):
    """DECODE dialogues, labelled by whether the last turn is a contradiction."""

    task = "decode"
    splits = DnliTeacher.splits

    def _build_episodes(self, data_directory: Path, split: str) -> list[list[Entry]]:
        episodes = []
        for example in _warn_if_partial(datasets.load_decode(data_directory, split)):
            lines = [*(turn.text for turn in example.history), example.reply]
            gold = parlai_text.CONTRADICTS if example.contradicts else parlai_text.CONSISTENT
            episodes.append(
                [
                    _create_entry(
                        example, lines, gold, (parlai_text.CONTRADICTS, parlai_text.CONSISTENT)
                    )
                ]
            )
        return episodes


def _register_variant(base: type[_Teacher], name: str, **settings: object) -> type[_Teacher]:
    """Create the subclass of `base` for `task:name`, with `settings` as class attributes.

    It becomes a module global such as `MutualPlusTeacher`, so that ParlAI can import it by name.
    """
    title = "".join(word.title() for word in name.replace("-", "_").split("_"))
    class_name = base.__name__.replace("Teacher", f"{title}Teacher")
    teacher_class = type(class_name, (base,), {"task": f"{base.task}:{name}", **settings})
    globals()[class_name] = teacher_class
    return teacher_class


def _register_split_variant(base: type[_Teacher], split: str) -> type[_Teacher]:
    datatype = {"train": "train", "dev": "valid"}.get(split, "test")
    return _register_variant(base, split, splits={datatype: split})


TEACHERS: tuple[type[_Teacher], ...] = (
    Convai2Teacher,
    *(
        _register_variant(Convai2Teacher, personas, personas=personas)
        for personas in datasets.CONVAI2_PERSONAS
    ),
    *(
        _register_variant(
            Convai2Teacher, f"{personas}_{wording}", personas=personas, wording=wording
        )
        for personas in datasets.CONVAI2_PERSONAS
        for wording in datasets.CONVAI2_WORDINGS
    ),
    ConsistencyTeacher,
    *(
        _register_variant(ConsistencyTeacher, name, names=(name,))
        for name in datasets.CONSISTENCY_SETS
    ),
    DnliTeacher,
    *(_register_split_variant(DnliTeacher, split) for split in datasets.DNLI_SPLITS),
    MutualTeacher,
    _register_variant(MutualTeacher, "plus", plus=True),
    DecodeTeacher,
    *(_register_split_variant(DecodeTeacher, split) for split in datasets.DECODE_SPLITS),
)
