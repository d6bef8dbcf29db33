"""The NLI benchmark: accuracy on labelled sentence pairs."""

from collections.abc import Mapping, Sequence

import numpy as np
from sklearn.metrics import confusion_matrix

from incharacter.core.text import normalize_text
from incharacter.evaluation.report import build_benchmark_report
from incharacter.evaluation.sample import Sample
from incharacter.nli.labels import LABELS
from incharacter.nli.model import NLIModel
from incharacter.reporting.provenance import describe_model
from incharacter.reporting.report import Cell, Chart, Estimate, Matrix, Plot, Report, Table
from incharacter.reporting.uncertainty import INTERVAL_NOTE, PAIRED_TEST_NOTE, compare, estimate
from incharacter.tasks.examples import LabelledPair


def has_label(pair: LabelledPair) -> bool:
    """Return whether `pair` has one of the three NLI labels."""
    return pair.label in LABELS


def build_nli_report(
    sample: Sample[LabelledPair], models: Mapping[str, NLIModel], error_count: int = 5
) -> Report:
    """Score `models` on `sample` and return the report. The first model is the headline.

    The report lists its `error_count` largest errors.
    """
    pairs, seed = sample.examples, sample.seed
    texts = [(normalize_text(pair.premise), normalize_text(pair.hypothesis)) for pair in pairs]
    true_labels = np.array([LABELS.index(str(pair.label)) for pair in pairs])
    probabilities = {name: model.predict(texts) for name, model in models.items()}
    correct = {name: values.argmax(1) == true_labels for name, values in probabilities.items()}
    matrices = {
        name: confusion_matrix(true_labels, values.argmax(1), labels=range(len(LABELS))).tolist()
        for name, values in probabilities.items()
    }
    headline, *other_names = models
    accuracy: list[Mapping[str, Cell]] = [
        {"model": name, "accuracy": estimate(correct[name], seed=seed)} for name in models
    ]
    comparisons = [
        {"system": headline, "against": name} | compare(correct[headline], correct[name], seed=seed)
        for name in other_names
    ]
    confusion = [
        {"model": name, "true": label, **dict(zip(LABELS, counts, strict=True))}
        for name, matrix in matrices.items()
        for label, counts in zip(LABELS, matrix, strict=True)
    ]
    by_type, type_chart = _summarize_by_type(pairs, correct, seed)
    plots: list[Plot] = [
        Matrix(f"confusion-{number}", name, LABELS, matrix)
        for number, (name, matrix) in enumerate(matrices.items(), 1)
    ]
    records = {name: describe_model(model.spec) for name, model in models.items()}
    return build_benchmark_report(
        "Natural language inference",
        {"system": headline, "accuracy": float(correct[headline].mean())} | sample.get_counts(),
        [
            Table("accuracy", "Accuracy", accuracy),
            Table("comparisons", "Paired comparisons", comparisons, PAIRED_TEST_NOTE),
            Table("confusion", "Confusion matrix", confusion, "Columns are the predicted labels."),
            by_type,
        ],
        [type_chart, *plots],
        [_build_error_table(headline, pairs, true_labels, probabilities[headline], error_count)],
        samples=[sample],
        models=records,
        notes=[f"{INTERVAL_NOTE}, over pairs."],
    )


def _summarize_by_type(
    pairs: Sequence[LabelledPair], correct: Mapping[str, np.ndarray], seed: int
) -> tuple[Table, Chart]:
    """Return accuracy by type: the label, and the rule that generated the pair if recorded."""
    has_types = any(pair.kind for pair in pairs)
    types = np.array([f"{p.label}: {p.kind or 'untyped'}" if has_types else p.label for p in pairs])
    masks = {str(name): types == name for name in np.unique(types)}
    series: dict[str, list[Estimate]] = {
        model: [estimate(values[rows], seed=seed) for rows in masks.values()]
        for model, values in correct.items()
    }
    cells: list[Mapping[str, Cell]] = [
        {"type": name, "count": int(rows.sum()), **{m: values[i] for m, values in series.items()}}
        for i, (name, rows) in enumerate(masks.items())
    ]
    title = "Accuracy by pair type"
    chart = Chart("accuracy-by-type", title, list(masks), series, y_label="accuracy")
    return Table("by_type", title, cells), chart


def _build_error_table(
    model: str,
    pairs: Sequence[LabelledPair],
    true_labels: np.ndarray,
    probabilities: np.ndarray,
    count: int,
) -> Table:
    label_probabilities = probabilities[np.arange(len(pairs)), true_labels]
    error_rows = [
        row
        for row in np.argsort(label_probabilities, kind="stable")
        if probabilities[row].argmax() != true_labels[row]
    ]
    rows: list[Mapping[str, Cell]] = [
        {
            "premise": pairs[row].premise,
            "hypothesis": pairs[row].hypothesis,
            "label": pairs[row].label,
            "predicted": LABELS[probabilities[row].argmax()],
            "probability of the label": float(label_probabilities[row]),
        }
        for row in error_rows[:count]
    ]
    note = f"Of {len(error_rows):,} mistakes, these gave the label the least probability."
    return Table("worst", f"Worst examples for {model}", rows, note)
