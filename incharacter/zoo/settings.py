"""The settings of each kind of model. Field names are the keys in `model.json`."""

import math
from typing import Literal

from pydantic import BaseModel, ConfigDict

type ModelKind = Literal["nli", "coherence", "gate", "ranker", "reasoner", "encoder", "generator"]


class CalibrationSettings(BaseModel):
    """Platt scaling of the contradiction probability, and its thresholds."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    slope: float = 1.0
    intercept: float = 0.0
    threshold: float = 0.5
    balanced: float = 0.5
    """The threshold at which a false negative costs as much as a false positive."""
    length_penalty: float = 0.0
    """The log-odds that are subtracted for each unit of the log of a reply's passage count."""


class ModelSettings(BaseModel):
    """The settings that every kind has."""

    model_config = ConfigDict(frozen=True, extra="allow")

    labels: tuple[str, ...] | None = None
    """The classes of a classification head that replaces the base checkpoint's own."""


class NliSettings(ModelSettings):
    """For the kinds `nli` and `coherence`."""

    architecture: Literal["esim", "infersent"] | None = None
    """The recurrent network's architecture. None for a transformer."""
    hidden: int = 300
    """The recurrent network's LSTM width."""
    input_format: Literal[1, 2] = 1
    """1 for first-person claims (`ClaimFormat`), 2 for sentences as written (`ProfileFormat`)."""
    reads_prompts: bool = False
    """For input format 1: whether the partner's message is a prefix of its answer."""
    languages: tuple[str, ...] = ()
    """The ISO 639 codes of the languages that the model checks. Empty for any language."""
    gate: str | None = None
    """The zoo name or directory of the gate that selects the pairs to score."""
    calibration: CalibrationSettings | None = None


class GateSettings(ModelSettings):
    floor: float = 0.2
    """The minimum cosine similarity of a selected pair."""
    most: int = 4
    """The maximum number of premises that are selected for one hypothesis."""
    most_from_history: int | None = None
    """A separate maximum for earlier turns. With one, `most` applies to the persona alone."""


class RankerSettings(ModelSettings):
    least_score: float = -math.inf
    """The score below which a candidate does not fit the message."""


class ReasonerSettings(ModelSettings):
    safe_score: float | None = 0.0
    """The fixed score of a safe reply. None if the model was trained to score safe replies."""


SETTINGS_TYPES: dict[ModelKind, type[ModelSettings]] = {
    "nli": NliSettings,
    "coherence": NliSettings,
    "gate": GateSettings,
    "ranker": RankerSettings,
    "reasoner": ReasonerSettings,
    "encoder": ModelSettings,
    "generator": ModelSettings,
}
