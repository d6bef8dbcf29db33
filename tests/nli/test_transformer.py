import numpy as np
import pytest
import torch

from incharacter.core.errors import ModelError
from incharacter.inference.checkpoints import load_checkpoint
from incharacter.inference.runner import ModelRunner
from incharacter.nli.labels import CONTRADICTION
from incharacter.nli.model import load_nli
from incharacter.nli.transformer import TransformerNLI
from incharacter.zoo.registry import resolve_model

PAIRS = [("I have two dogs.", "I do not have dogs."), ("I am a nurse.", "You like cats.")]


def compute_reference_probabilities(directory, pairs):
    model, tokenizer = load_checkpoint(resolve_model(directory, "nli"))
    feed = tokenizer(pairs, padding=True, return_tensors="pt", return_token_type_ids=True)
    with torch.no_grad():
        return model(**feed).logits.softmax(-1).numpy()


@pytest.mark.parametrize(
    ("labels", "columns"),
    [
        (("CONTRADICTION", "ENTAILMENT", "NEUTRAL"), [1, 2, 0]),
        (("contradicts", "neutral", "entails"), [2, 1, 0]),
    ],
)
def test_the_label_order_is_read_from_the_config(tiny, unexported, labels, columns):
    directory = tiny(labels=labels)
    expected = compute_reference_probabilities(directory, PAIRS)[:, columns]
    np.testing.assert_allclose(load_nli(directory).predict(PAIRS), expected, atol=0.01)


@pytest.mark.parametrize(
    "labels", [None, ("LABEL_0", "LABEL_1", "LABEL_2"), ("entailment", "not_entailment")]
)
def test_non_nli_labels_are_rejected_before_export(tiny, monkeypatch, labels):
    monkeypatch.setattr(ModelRunner, "load", lambda spec: pytest.fail("exported"))
    with pytest.raises(ModelError, match=r"Can't read the labels.*id2label"):
        load_nli(tiny(labels=labels))


def test_low_margin_pairs_are_recomputed_in_fp32(tiny):
    spec = resolve_model(tiny(), "nli")
    runner, expected = ModelRunner.load(spec), compute_reference_probabilities(tiny(), PAIRS)
    runner.backend.fast_path_error = 0
    assert 1e-5 < abs(TransformerNLI(spec, runner).predict(PAIRS) - expected).max() < 0.05
    runner.backend.fast_path_error = 100
    np.testing.assert_allclose(TransformerNLI(spec, runner).predict(PAIRS), expected, atol=1e-5)


@pytest.mark.parametrize("step", [1, -1])
def test_overlong_pair_gets_the_maximum_contradiction_of_its_windows(tiny, step):
    nli = load_nli(tiny())
    parts = ["dogs " * 126, "nurse " * 126, "love " * 126]  # each fills a window
    window_scores = nli.predict([("i", part)[::step] for part in parts])[:, CONTRADICTION]
    worst_last = "".join(parts[index] for index in window_scores.argsort())
    probabilities = nli.predict([("i", worst_last)[::step], PAIRS[0]])
    assert np.ptp(window_scores) > 0.02
    assert probabilities[0, CONTRADICTION] == pytest.approx(window_scores.max(), abs=0.002)
    np.testing.assert_allclose(probabilities[1], nli.predict(PAIRS[:1])[0], atol=0.002)
    assert nli.predict([]).shape == (0, 3)
