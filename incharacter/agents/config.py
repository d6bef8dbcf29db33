"""The model options of an agent, for Python, the command line, ParlAI and a study's systems."""

from pathlib import Path
from typing import Self, cast, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from incharacter.agents.rerank import Reranking
from incharacter.core.errors import InputError
from incharacter.generation.generator import is_url, normalize_base_url
from incharacter.retrieval.bank import load_exchanges
from incharacter.zoo.registry import (
    DEFAULT_COHERENCE,
    DEFAULT_GENERATOR,
    DEFAULT_NLI,
    DEFAULT_RANKER,
    resolve_model,
)


class AgentConfig(BaseModel):
    """Selects an agent's models and re-ranking parameters.

    The command line and ParlAI derive their options from these fields: `description` is the help
    text, and `title` the value's placeholder.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, validate_by_name=True)

    rerank: bool = Field(
        default=True, description="Use the ranker alone, with no check for contradictions."
    )
    """False turns the checker off. The description is that of the negated option."""
    nli: str | Path | None = Field(
        default=DEFAULT_NLI,
        title="MODEL",
        description="NLI model: a zoo name, a Hugging Face id or a directory.",
    )
    ranker: str | Path = Field(
        default=DEFAULT_RANKER,
        title="MODEL",
        description="Ranker: a zoo name, or a trained ranker's directory.",
    )
    bank: str | Path | None = Field(
        default=None, title="DIRECTORY", description="Reply bank made by `incharacter index`."
    )
    judge: str | Path | None = Field(
        default=DEFAULT_COHERENCE,
        title="MODEL",
        description="Rescores the top candidates: coherence, reasoner, a directory or none.",
    )
    generator: str | None = Field(
        default="auto",
        title="MODEL|URL",
        description="Chat model that writes candidates: generator, a directory, a Hugging Face id, "
        "a base URL or none. auto is generator, or none with --bank.",
    )
    generator_model: str | None = Field(
        default=None, title="NAME", description="The model to request from the generator's URL."
    )
    weight: float = Field(
        default=Reranking.weight,
        alias="lambda",
        ge=0,
        allow_inf_nan=False,
        title="FLOAT",
        description="Weight of the contradiction penalty.",
    )
    k: int = Field(
        default=Reranking.k,
        ge=1,
        title="INTEGER",
        description="The full penalty is the gap from the best score to the k-th.",
    )
    threshold: float | None = Field(
        default=None,
        gt=0,
        le=1,
        title="FLOAT",
        description="Minimum contradiction score of a flagged reply. By default, the model's own.",
    )

    @classmethod
    def parse(cls, **options: object) -> Self:
        """Return the config with the fields `options`. Raises InputError for an invalid one."""
        try:
            return cls.model_validate(options)
        except ValidationError as error:
            details = error.errors()[0]
            raise InputError(
                f"`{details['loc'][0]}` is {details['input']!r}. {details['msg']}."
            ) from None

    @property
    def reranking(self) -> Reranking:
        return Reranking(self.weight, self.k)

    @property
    def generator_name(self) -> str | None:
        """The generator to load, or None for retrieval alone."""
        if self.generator == "auto":
            return None if self.bank else DEFAULT_GENERATOR
        return None if self.generator in ("", "none") else self.generator


def get_option_name(field_name: str) -> str:
    """Return the command-line option that sets the `AgentConfig` field `field_name`."""
    field = AgentConfig.model_fields[field_name]
    prefix = "--no-" if field.default is True else "--"
    return prefix + (field.alias or field_name).replace("_", "-")


def get_option_type(field_name: str) -> type:
    """Return the type that the command-line value of the field `field_name` is parsed as."""
    annotation = AgentConfig.model_fields[field_name].annotation
    return cast(type, (get_args(annotation) or (annotation,))[0])


def require_models(config: AgentConfig) -> None:
    """Raise an error if a model, bank or URL of `config` is invalid. No model is loaded."""
    from incharacter.agents.judge import resolve_judge_kind  # this imports the inference engine

    if config.bank:
        load_exchanges(Path(config.bank).expanduser())
    if config.nli is not None:
        resolve_model(config.nli, "nli")
    resolve_model(config.ranker, "ranker")
    if config.judge:
        resolve_judge_kind(config.judge)
    if (name := config.generator_name) and is_url(name):
        normalize_base_url(name)
    elif name:
        resolve_model(name, "generator")
