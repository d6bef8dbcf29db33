"""The agent, whose turn proposes, ranks, checks and chooses a reply."""

import math
from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import islice
from operator import attrgetter

import numpy as np

from incharacter.agents.care import MessageClassifier, choose_care_reply, omit_care_replies
from incharacter.agents.config import AgentConfig
from incharacter.agents.generator_source import GeneratorSource
from incharacter.agents.judge import load_judge, rescore_top_candidates
from incharacter.agents.ranker import MemoryRanker, Ranker
from incharacter.agents.rerank import LazyOrder, Reranking, rank_by_score
from incharacter.agents.safe import choose_safe_reply
from incharacter.core import limits
from incharacter.core.dialogue import Candidate, Persona, Reply, Turn, Verdict, get_last_message
from incharacter.core.errors import InputError
from incharacter.core.messages import HistoryLike, parse_history
from incharacter.core.validation import require_list, require_text
from incharacter.generation.generator import Generator, is_url, load_generator
from incharacter.generation.tuned import TunedGenerator
from incharacter.inference.encoder import Encoder
from incharacter.nli.checker import Case, Checker
from incharacter.personas.parser import PersonaLike, parse_persona
from incharacter.retrieval.persona import PersonaSource
from incharacter.retrieval.replies import BankSource
from incharacter.retrieval.similarity_index import SimilarityIndex
from incharacter.retrieval.source import CandidateSource, Proposal

SHORTLIST_SIZE = 10
"""The number of top candidates that a turn may check and choose from."""


class Agent:
    """A chatbot with one conversation. Agents may share components, which are stateless.

    Args:
        sources: The sources of candidate replies.
        ranker: Scores the candidates.
        checker: Detects contradictions. None disables checking and re-ranking.
        reranking: The penalty's λ and k.
        min_score: The score below which a candidate is never chosen.
        persona: The persona that `reply` speaks as.
        judge: An optional model that rescores the top candidates.
        generator: An optional chat model, which is asked unless a source is certain of a reply.
        encoder: An optional pretrained sentence encoder. It finds the messages that get a fixed,
            caring reply, and the facts and turns that `generator` needs.
    """

    def __init__(
        self,
        sources: Sequence[CandidateSource],
        ranker: Ranker,
        checker: Checker | None,
        reranking: Reranking | None = None,
        min_score: float = -math.inf,
        persona: PersonaLike = None,
        judge: Ranker | None = None,
        generator: Generator | None = None,
        encoder: Encoder | None = None,
    ) -> None:
        self.sources, self.ranker, self.checker, self.judge = sources, ranker, checker, judge
        self.generator = generator
        self.message_classifier = encoder and MessageClassifier.load(encoder)
        self._generator_source = generator and GeneratorSource(generator, checker, encoder)
        self.reranking = reranking or Reranking()
        self.min_score = min_score
        """The score below which a candidate does not fit the message."""
        self.persona = parse_persona(persona)
        self.history: list[Turn] = []

    @classmethod
    def load(
        cls, persona: PersonaLike = None, *, reranking: Reranking | None = None, **options: object
    ) -> Agent:
        """Load the models, and return an agent.

        Args:
            persona: The persona that `reply` speaks as.
            reranking: The penalty's λ and k, in place of the options `weight` and `k`.
            **options: Fields of `AgentConfig`. With `nli=None`, nothing is checked or re-ranked.
        """
        config = AgentConfig.parse(**options, **(asdict(reranking) if reranking else {}))
        return cls.from_config(config, persona)

    @classmethod
    def from_config(
        cls, config: AgentConfig, persona: PersonaLike = None, checker: Checker | None = None
    ) -> Agent:
        """Load the models that `config` selects, and return an agent.

        Args:
            config: The model options.
            persona: The persona that `reply` speaks as.
            checker: A loaded checker to share, in place of the one that `config` selects.
        """
        persona = parse_persona(persona)
        if config.generator_model and not is_url(config.generator or ""):
            raise InputError("`generator_model` requires `generator` to be a URL")
        name = config.generator_name
        generator = load_generator(name, config.generator_model) if name else None
        if checker is None and config.rerank and config.nli is not None:
            checker = Checker.load(config.nli, config.threshold)
        ranker = MemoryRanker.load(config.ranker, config.bank)
        index = SimilarityIndex.load(ranker.bank.exchanges)
        # The bonuses that weigh the sources against each other suit only a tuned generator.
        uses_retrieval = generator is None or isinstance(generator, TunedGenerator)
        return cls(
            [BankSource(ranker.bank, index), PersonaSource(index)] if uses_retrieval else [],
            ranker,
            checker,
            config.reranking,
            ranker.spec.settings.least_score,
            persona,
            load_judge(config.judge),
            generator,
            index.encoder,
        )

    def reply(self, message: str) -> Reply:
        """Return the reply to `message`, and append both turns to `history`."""
        partner_turn = Turn("partner", require_text(message, "the message"))
        reply = self.respond(self.persona, [*self.history, partner_turn])
        self.history += [partner_turn, Turn("bot", reply.text)]
        return reply

    def reset(self, persona: PersonaLike = None) -> None:
        """Clear `history`, and replace the persona if `persona` is given."""
        self.persona = self.persona if persona is None else parse_persona(persona)
        self.history = []

    def respond(self, persona: PersonaLike, history: HistoryLike) -> Reply:
        """Return the next turn for `persona` and `history`, without changing the agent's state."""
        persona, turns = parse_persona(persona), parse_history(history)
        if not get_last_message(turns).strip():
            return Reply(choose_safe_reply(turns), "safe")
        if self.message_classifier and (text := choose_care_reply(self.message_classifier, turns)):
            return Reply(text, "care")
        proposals = [p for source in self.sources for p in source.propose(persona, turns)]
        if self._generator_source:
            is_certain = any(proposal.is_certain for proposal in proposals)
            if is_certain and (reply := self._choose_reply(proposals, persona, turns)).chosen:
                return reply
            proposals += self._generator_source.propose(persona, turns)
        return self._choose_reply(proposals, persona, turns)

    def _choose_reply(
        self, proposals: Sequence[Proposal], persona: Persona, turns: Sequence[Turn]
    ) -> Reply:
        """Rank and check `proposals`. Return the best that fits and passes, or a safe reply."""
        if not (proposals := list({proposal.text: proposal for proposal in proposals}.values())):
            return Reply(choose_safe_reply(turns), "safe")
        scores = self.ranker.score(persona, turns, [p.scoring_text for p in proposals])
        scores = np.add(scores, [proposal.bonus for proposal in proposals])
        ranked = rank_by_score([proposal.text for proposal in proposals], scores.tolist())
        ranked = rescore_top_candidates(self.judge, ranked, persona, turns)
        generated = {c.index: c for c in ranked if proposals[c.index].source == "generator"}
        shortlist = {c.index: c for c in ranked[:SHORTLIST_SIZE]} | generated
        eligible = [
            c for c in shortlist.values() if c.score >= self.min_score or c.index in generated
        ]
        premise_turns = omit_care_replies(turns)
        # The guard's verdicts are cached, so a reply that it blocked is reported at no cost.
        checked = {
            c.index: replace(c, penalty=0.0) if proposals[c.index].is_accepted else c
            for c in self.rerank(ranked, persona, premise_turns, list(generated.values()))
        }
        accepted = [c for c in checked.values() if proposals[c.index].is_accepted]
        # A penalty only lowers a score, so no candidate below an accepted one can win.
        rivals = [c for c in eligible if all(c.score > other.score for other in accepted)]
        order = self.rerank(ranked, persona, premise_turns, rivals)
        finalists = [*islice((c for c in order if not c.flagged), 1), *accepted]
        chosen = max(finalists, key=attrgetter("final_score"), default=None)
        candidates = tuple((shortlist | checked | {c.index: c for c in order.checked}).values())
        if chosen is None:
            return Reply(choose_safe_reply(turns), "safe", candidates, None, self.min_score)
        source = proposals[chosen.index].source
        return Reply(chosen.text, source, candidates, chosen, self.min_score)

    def rank(
        self, candidates: Sequence[str], persona: PersonaLike = None, history: HistoryLike = None
    ) -> list[Candidate]:
        """Return all `candidates`, re-ranked best first, for `persona` and `history`."""
        persona, turns = parse_persona(persona), parse_history(history)
        ranked = self.score(candidates, persona, turns)
        return list(self.rerank(ranked, persona, turns, batch_size=len(ranked)))

    def score(
        self, candidates: Sequence[str], persona: Persona, history: Sequence[Turn]
    ) -> list[Candidate]:
        """Return `candidates` sorted by their score for `persona` and `history`, unpenalised."""
        texts = [
            require_text(candidate, "a candidate")
            for candidate in require_list(candidates, "candidates", limits.CANDIDATES)
        ]
        scores = self.ranker.score(persona, history, texts).tolist() if texts else []
        return rescore_top_candidates(self.judge, rank_by_score(texts, scores), persona, history)

    def rerank(
        self,
        ranked: Sequence[Candidate],
        persona: Persona,
        history: Sequence[Turn],
        eligible: Sequence[Candidate] | None = None,
        batch_size: int = 1,
    ) -> LazyOrder:
        """Return a lazy iterator over `ranked`, the result of `score`, in its final order.

        Candidates are checked against `persona` and `history`, `batch_size` at a time. If
        `eligible` is given, only those of `ranked` are included.
        """

        def check_texts(texts: Sequence[str]) -> Sequence[Verdict | None]:
            cases = [Case(text, persona, tuple(history)) for text in texts]
            return (
                self.checker.check_many(cases, locate=True) if self.checker else [None] * len(cases)
            )

        return LazyOrder(
            ranked if eligible is None else eligible,
            self.reranking.compute_full_penalty(ranked),
            check_texts,
            batch_size,
        )
