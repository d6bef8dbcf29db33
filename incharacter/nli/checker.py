"""Check a reply against the persona and the bot's own earlier turns."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import batched
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from incharacter.core.batch_cache import BatchCache
from incharacter.core.dialogue import Dialogue, Persona, Turn, Verdict, get_last_message
from incharacter.core.messages import HistoryLike, parse_history
from incharacter.core.text import has_unclosed_think_block, split_sentences
from incharacter.core.validation import require_text
from incharacter.nli.calibration import Calibration
from incharacter.nli.claim_format import ClaimFormat
from incharacter.nli.gate import Gate
from incharacter.nli.labels import CONTRADICTION
from incharacter.nli.language import find_foreign_language, preload_language_identifier
from incharacter.nli.model import NLIModel, load_nli
from incharacter.nli.pairing import PairSelector
from incharacter.nli.profile_format import ProfileFormat
from incharacter.nli.statements import InputFormat, Pair, Statement
from incharacter.personas.parser import PersonaLike, parse_persona
from incharacter.zoo.registry import DEFAULT_NLI, resolve_model

NO_PREMISES = "there is no persona and no earlier bot turn to check against"
UNCLOSED_THINK_BLOCK = "the reply's <think> block is not closed"
_CASE_BATCH_SIZE = 256
_MIN_REVIEWED_PROBABILITY = 0.1  # uncalibrated, so that a score does not depend on the threshold
_MAX_UPDATED_PROBABILITY = 0.2  # an unrelated statement can lower a score too, but seldom so far
_LANGUAGE_SAMPLE_PREMISES = 40


class Case(NamedTuple):
    """A reply, with the persona and the turns that precede it."""

    reply: str
    persona: Persona
    history: tuple[Turn, ...]

    @classmethod
    def of(
        cls,
        reply: str,
        persona: PersonaLike = None,
        history: HistoryLike = None,
        name: str | None = None,
    ) -> Case:
        """Validate and parse the arguments, which are those of `Checker.check`."""
        return cls(
            require_text(reply, "reply"), parse_persona(persona, name), parse_history(history)
        )


def iter_reply_cases(dialogue: Dialogue) -> Iterator[Case]:
    """Yield a case for each bot turn of `dialogue`."""
    for index, turn in enumerate(dialogue.turns):
        if turn.speaker == "bot":
            yield Case(turn.text, dialogue.persona, dialogue.turns[:index])


class _Comparison(NamedTuple):
    """The statements of one case."""

    name: str
    premises: Sequence[Statement]
    hypotheses: Sequence[Statement]
    unchecked_reason: str | None = None
    preceding_passage_count: int = 0


class Checker:
    """Finds the sentence of a reply that contradicts the persona or an earlier bot turn."""

    def __init__(
        self, nli: NLIModel, gate: Gate | None = None, calibration: Calibration | None = None
    ) -> None:
        self.nli, self.gate = nli, gate
        self.calibration = calibration or Calibration()
        self._settings = nli.spec.settings
        self.input_format: InputFormat = (
            ProfileFormat()
            if self._settings.input_format == 2
            else ClaimFormat(self._settings.reads_prompts)
        )
        self._selector = PairSelector(self.input_format, gate)
        self._pair_cache = BatchCache[tuple[str, str], np.ndarray](self._predict, size=100_000)

    @classmethod
    def load(cls, nli: str | Path = DEFAULT_NLI, threshold: float | None = None) -> Checker:
        """Load a checker.

        Args:
            nli: A zoo name, a Hugging Face id or a directory.
            threshold: The minimum contradiction score of a flagged reply. By default, the model's.
        """
        settings = resolve_model(nli, "nli").settings
        if settings.languages:
            preload_language_identifier()
        model = load_nli(nli)
        calibration = Calibration.from_settings(settings.calibration)
        if threshold is not None:
            calibration = replace(calibration, threshold=threshold)
        return cls(model, Gate.load(settings.gate) if settings.gate else None, calibration)

    def check(
        self,
        reply: str,
        persona: PersonaLike = None,
        history: HistoryLike = None,
        name: str | None = None,
    ) -> Verdict:
        """Return whether `reply` contradicts `persona` or a bot turn in `history`.

        Args:
            reply: The bot's text.
            persona: A list of facts, one text in any notation, or a character card.
            history: The earlier turns, oldest first.
            name: The character who replies. By default, the name that `persona` states.
        """
        return self.check_many([Case.of(reply, persona, history, name)])[0]

    def check_many(self, cases: Sequence[Case], locate: bool = True) -> list[Verdict]:
        """Return a verdict for each of `cases`, which share batches.

        Without `locate`, `evidence` and `sentence` are passages that may hold several sentences.
        """
        return [
            verdict
            for batch in batched(cases, _CASE_BATCH_SIZE, strict=False)
            for verdict in self._judge_comparisons(list(map(self._split_case, batch)), locate)
        ]

    def check_part(self, case: Case, context: str, preceding_passage_count: int = 0) -> Verdict:
        """Return the verdict on a part of a reply, which is `case.reply`.

        `context` is the text before it, which has `preceding_passage_count` passages.
        """
        comparison = self._split_case(case, context)
        comparison = comparison._replace(preceding_passage_count=preceding_passage_count)
        return self._judge_comparisons([comparison], locate=True)[0]

    def check_persona(self, persona: PersonaLike) -> list[Verdict]:
        """Return a verdict for each of `persona`'s claims, against the facts that precede it."""
        persona = parse_persona(persona)
        premises: list[Statement] = []
        verdicts = []
        for claim in persona.claims:
            hypotheses = self.input_format.split_turn(claim.text, "")
            # A sentence in another voice, such as an instruction, can be evidence but not a reply.
            comparison = _Comparison(persona.name, premises, hypotheses * claim.is_speakable)
            verdicts += self._judge_comparisons([comparison], locate=True)
            premises += (s._replace(is_profile=True, fact=claim.fact) for s in hypotheses)
        return verdicts

    def count_passages(self, case: Case) -> int:
        """Return the number of passages in the reply of `case`."""
        return len(self._split_reply(case))

    def clear_cache(self) -> None:
        """Discard the cached scores and embeddings."""
        self._pair_cache.clear()
        if self.gate:
            self.gate.encoder.clear_cache()

    def _split_reply(self, case: Case, context: str = "") -> Sequence[Statement]:
        return self.input_format.split_turn(case.reply, get_last_message(case.history), context)

    def _split_case(self, case: Case, context: str = "") -> _Comparison:
        premises = self._selector.collect_premises(case.persona, case.history)
        hypotheses = self._split_reply(case, context)
        comparison = _Comparison(case.persona.name, premises, hypotheses)
        if has_unclosed_think_block(case.reply):
            return comparison._replace(unchecked_reason=UNCLOSED_THINK_BLOCK)
        if not premises:
            return comparison._replace(unchecked_reason=NO_PREMISES)
        if reason := self._describe_foreign_language("the reply", hypotheses):
            return comparison._replace(hypotheses=(), unchecked_reason=reason)
        # With foreign premises, a flag is reported, but the absence of one proves nothing.
        sample = premises[:_LANGUAGE_SAMPLE_PREMISES]
        reason = self._describe_foreign_language("the persona or history", sample)
        return comparison._replace(unchecked_reason=reason)

    def _describe_foreign_language(self, part: str, statements: Sequence[Statement]) -> str | None:
        if statements and (languages := self._settings.languages):
            text = " ".join(statement.text for statement in statements)
            if code := find_foreign_language(text, languages, statements[0].message):
                return f"{part} is in a language ({code}) that the model was not trained on"
        return None

    def _judge_comparisons(self, comparisons: Sequence[_Comparison], locate: bool) -> list[Verdict]:
        if self.gate and len(comparisons) > 1:
            statements = dict.fromkeys(s for c in comparisons for s in (*c.premises, *c.hypotheses))
            self.gate.encoder.prefetch_embeddings(
                map(self.input_format.render_for_gate, statements)
            )
        groups = [self._selector.select_pairs(c.premises, c.hypotheses) for c in comparisons]
        texts = [
            self.input_format.render_pair(pair, comparison.name)
            for comparison, pairs in zip(comparisons, groups, strict=True)
            for pair in pairs
        ]
        ends = np.cumsum([len(pairs) for pairs in groups], dtype=int)
        probabilities = np.split(np.array(self._pair_cache.get(texts)).reshape(-1, 3), ends[:-1])
        return [
            self._build_verdict(*arguments, locate)
            for arguments in zip(comparisons, groups, probabilities, strict=True)
        ]

    def _build_verdict(
        self,
        comparison: _Comparison,
        pairs: Sequence[Pair],
        probabilities: np.ndarray,
        locate: bool,
    ) -> Verdict:
        if self.input_format.reads_updates:
            self._discount_outdated_premises(comparison, pairs, probabilities)
        passage_count = comparison.preceding_passage_count + len(comparison.hypotheses)
        scores = self.calibration.apply(probabilities, passage_count)
        contradiction = float(scores[:, CONTRADICTION].max(initial=0))
        confidence = self.calibration.compute_confidence(scores)
        if contradiction < self.calibration.threshold:
            reason = comparison.unchecked_reason
            return Verdict(contradiction, False, confidence=confidence, reason=reason)
        pair = pairs[int(scores[:, CONTRADICTION].argmax())]
        premise, hypothesis = self._locate_sentences(pair, comparison.name) if locate else pair
        return Verdict(
            contradiction, True, premise.fact or premise.text, hypothesis.text, confidence
        )

    def _discount_outdated_premises(
        self, comparison: _Comparison, pairs: Sequence[Pair], probabilities: np.ndarray
    ) -> None:
        """Lower, in place, the `probabilities` of `pairs` whose premise no longer holds.

        A premise does not hold after a later statement changed it, if the persona makes it a secret
        or gives an exception, or if it is an earlier turn that contradicts the persona. Pairs are
        reviewed until the highest score is a final one.
        """
        timeline = [*comparison.premises, *comparison.hypotheses]
        min_probability = _MIN_REVIEWED_PROBABILITY
        for index in np.argsort(-probabilities[:, CONTRADICTION]).tolist():
            if probabilities[index, CONTRADICTION] <= min_probability:
                break
            options = [
                probabilities[index],
                *self._score_with_updates(pairs[index], timeline, comparison.name),
                *self._score_with_overrides(pairs[index], timeline, comparison.name),
            ]
            probabilities[index] = min(options, key=itemgetter(CONTRADICTION))
            min_probability = max(min_probability, probabilities[index, CONTRADICTION])

    def _score_with_updates(
        self, pair: Pair, timeline: Sequence[Statement], name: str
    ) -> Iterator[np.ndarray]:
        """Yield `pair`'s probabilities given each statement that may qualify its premise."""
        premise, hypothesis = pair
        updates = self._selector.select_updates(pair, timeline)
        results = self._score_pairs(
            [(premise._replace(update=u), hypothesis) for u in updates], name
        )
        for update, result in zip(updates, results, strict=True):
            if result[CONTRADICTION] >= _MAX_UPDATED_PROBABILITY:
                continue
            if update.is_profile:
                yield result
            else:
                # A turn that itself contradicts the premise is an error, and changes nothing.
                (alone,) = self._score_pairs([(premise, update)], name)
                yield max(result, alone, key=itemgetter(CONTRADICTION))

    def _score_with_overrides(
        self, pair: Pair, timeline: Sequence[Statement], name: str
    ) -> Iterator[np.ndarray]:
        """Yield neutral probabilities for each persona fact that `pair`'s premise contradicts."""
        facts = self._selector.select_overriding_facts(pair, timeline)
        for probability in self._score_pairs(facts, name)[:, CONTRADICTION]:
            if probability > 0.5:
                yield np.array([0, probability, 1 - probability])

    def _locate_sentences(self, pair: Pair, name: str) -> Pair:
        """Narrow each side of `pair` to the sentence that has the highest score."""
        premise, hypothesis = pair
        options = [(premise, sentence) for sentence in _split_statement(hypothesis)]
        premise, hypothesis = self._find_highest_scoring(options, name)
        options = [(sentence, hypothesis) for sentence in _split_statement(premise)]
        return self._find_highest_scoring(options, name)

    def _find_highest_scoring(self, pairs: Sequence[Pair], name: str) -> Pair:
        if len(pairs) == 1:
            return pairs[0]
        return pairs[int(self._score_pairs(pairs, name)[:, CONTRADICTION].argmax())]

    def _score_pairs(self, pairs: Sequence[Pair], name: str) -> np.ndarray:
        texts = [self.input_format.render_pair(pair, name) for pair in pairs]
        return np.array(self._pair_cache.get(texts)).reshape(-1, 3)

    def _predict(self, pairs: Sequence[tuple[str, str]]) -> np.ndarray:
        return self.nli.predict(pairs, self.calibration.boundary)


def _split_statement(statement: Statement) -> list[Statement]:
    """Return each sentence of `statement`, with the preceding ones as its context."""
    sentences = split_sentences(statement.text)
    return [
        statement._replace(
            text=sentence,
            message="" if index else statement.message,
            context=" ".join([statement.context, *sentences[:index]]).strip(),
        )
        for index, sentence in enumerate(sentences)
    ]
