"""Choose which statements of a case the NLI model compares."""

from collections.abc import Sequence

from incharacter.core.dialogue import Persona, Turn, get_last_message
from incharacter.nli.gate import Gate
from incharacter.nli.statements import InputFormat, Pair, Statement

_MAX_UPDATES, _MAX_SUPPORTING_FACTS, _FOLLOWING_SENTENCES = 2, 2, 2
_NAME_LABELS = ("Name:", "Nickname:")


class PairSelector:
    """Pairs premises with hypotheses. Without a `gate`, every combination is a pair."""

    def __init__(self, input_format: InputFormat, gate: Gate | None) -> None:
        self._format, self._gate = input_format, gate

    def collect_premises(self, persona: Persona, history: Sequence[Turn]) -> list[Statement]:
        """Return the statements of `persona`, and then those of each bot turn in `history`."""
        premises = list(self._format.split_persona(persona))
        for index, turn in enumerate(history):
            if turn.speaker == "bot":
                message = get_last_message(history[max(index - 1, 0) : index])
                premises += self._format.split_turn(turn.text, message)
        return premises

    def select_pairs(
        self, premises: Sequence[Statement], hypotheses: Sequence[Statement]
    ) -> list[Pair]:
        """Return the pairs of `premises` and `hypotheses` that may be contradictions."""
        if self._gate is None or self._gate.settings.most_from_history is None:
            return self._find_nearest(premises, hypotheses)
        # The persona and the history have separate quotas, so that neither displaces the other.
        profile = [premise for premise in premises if premise.is_profile]
        history = [premise for premise in premises if not premise.is_profile]
        # "I had pancakes before my shift" is near no fact, but contradicts "You are an assistant".
        identity = [p for p in profile[:3] if not p.text.startswith(_NAME_LABELS)][:1]
        pairs = [
            *self._find_nearest(profile, hypotheses),
            *((premise, hypothesis) for premise in identity for hypothesis in hypotheses),
            *self._find_nearest(history, hypotheses, self._gate.settings.most_from_history),
        ]
        return list(dict.fromkeys(pairs))

    def select_updates(self, pair: Pair, timeline: Sequence[Statement]) -> list[Statement]:
        """Return the statements between those of `pair` that may have changed its premise's fact.

        For a persona sentence, these include the sentences that may qualify it, as "Never admit
        this" does. `timeline` holds all premises and hypotheses, in chronological order.
        """
        premise, hypothesis = pair
        start = timeline.index(premise) + 1
        between = timeline[start : timeline.index(hypothesis, start)]
        candidates = [statement for statement in between if not statement.is_profile]
        nearest = self._find_nearest(candidates, pair, _MAX_UPDATES)
        updates = [update for update, _ in nearest]
        if premise.is_profile:
            following = [s for s in between[:_FOLLOWING_SENTENCES] if s.is_profile]
            others = [s for s in timeline if s.is_profile and s.text != premise.text]
            related = [statement for statement, _ in self._find_nearest(others, [premise], 1)]
            updates += (statement._replace(context="") for statement in following + related)
        return list(dict.fromkeys(updates))

    def select_overriding_facts(self, pair: Pair, timeline: Sequence[Statement]) -> list[Pair]:
        """Return `pair`'s premise, as a hypothesis, with the facts nearest to `pair`'s hypothesis.

        If one of these is a contradiction, the premise was an error that the persona overrides.
        """
        premise, hypothesis = pair
        if premise.is_profile:
            return []
        profile = [statement for statement in timeline if statement.is_profile]
        nearest = self._find_nearest(profile, [hypothesis], _MAX_SUPPORTING_FACTS)
        return [(fact, premise) for fact, _ in nearest]

    def _find_nearest(
        self,
        premises: Sequence[Statement],
        hypotheses: Sequence[Statement],
        max_count: int | None = None,
    ) -> list[Pair]:
        render = self._format.render_for_gate
        # Of two equal premises, the first is the evidence.
        distinct = {(render(p), p.context * p.is_profile): p for p in reversed(premises)}
        premises = list(distinct.values())[::-1]
        if self._gate is None or not premises:
            return [(premise, hypothesis) for hypothesis in hypotheses for premise in premises]
        indices = self._gate.select_pairs(
            list(map(render, premises)), list(map(render, hypotheses)), max_count
        )
        return [(premises[premise], hypotheses[hypothesis]) for premise, hypothesis in indices]
