import os
import random
import shutil
import subprocess
import sys

import numpy as np
import pytest

from incharacter.core.errors import InputError, ModelError
from incharacter.inference.cuda import TorchBackend
from incharacter.inference.encoder import Encoder
from incharacter.inference.runner import ModelRunner, compute_fingerprint
from incharacter.zoo.registry import resolve_model

from ..tiny_models import POSITIONS, WORDS

_rng = random.Random(0)
PAIRS = [
    tuple(" ".join(_rng.choices(WORDS, k=_rng.randint(1, 20))) for _ in range(2)) for _ in range(60)
]


@pytest.fixture(params=["bert", "deberta-v2", "distilbert"])
def spec(request, tiny):
    return resolve_model(tiny(request.param), "nli")


def compute_outputs(runner, inputs, exact=False):
    return runner.run(runner.tokenize_windows(inputs)[0], exact)


def test_int8_is_close_to_fp32_and_its_error_estimate_is_accurate(spec):
    runner = ModelRunner.load(spec)
    exact = compute_outputs(runner, PAIRS, exact=True)
    errors = np.ptp(compute_outputs(runner, PAIRS) - exact, axis=1)
    assert 0 < errors.mean() < 0.2 * exact.std(0).mean()
    assert np.median(errors) < 2 * runner.backend.fast_path_error < 10 * errors.max()


def test_pair_score_does_not_depend_on_its_batch(spec):
    runner = ModelRunner.load(spec)
    unbatched = np.vstack([compute_outputs(runner, [pair]) for pair in PAIRS])
    differences = abs(compute_outputs(runner, PAIRS) - unbatched).max(1)
    # Floating-point noise can occasionally move a value across a quantisation step.
    assert np.quantile(differences, 0.9) < 1e-4
    assert differences.max() < runner.backend.fast_path_error


def test_the_torch_back_end_agrees_with_onnx(spec):
    expected = compute_outputs(ModelRunner.load(spec), PAIRS, exact=True)
    torch_runner = ModelRunner(TorchBackend(spec, "cpu"), "")
    np.testing.assert_allclose(
        compute_outputs(torch_runner, PAIRS, exact=True), expected, atol=1e-3
    )
    np.testing.assert_allclose(compute_outputs(torch_runner, PAIRS), expected, atol=0.03)


@pytest.mark.parametrize("long_side", [0, 1])
def test_windows_hold_every_token_in_its_own_segment(tiny, long_side):
    runner = ModelRunner.load(resolve_model(tiny(), "nli"))
    pair = ("dogs " * 300, "cats") if long_side == 0 else ("cats", "dogs " * 300)
    windows, starts = runner.tokenize_windows([("a", "a"), pair, ("a", "a")])
    token_id = runner.backend.tokenizer.token_to_id("dogs")
    tokens = [
        token for window in windows for token in zip(window.ids, window.type_ids, strict=True)
    ]
    assert starts.tolist() == [0, 1, 4]
    assert max(map(len, windows)) <= POSITIONS
    assert tokens.count((token_id, long_side)) == 300


def test_end_of_a_long_text_affects_its_embedding(tiny):
    encoder = Encoder.load(resolve_model(tiny("roberta", labels=None), "encoder"))
    prefix = "i have two dogs " * 40
    vectors = encoder.encode([prefix + "cats " * 200, prefix + "nurse " * 200, "", "🐕"])
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)
    assert vectors[0] @ vectors[1] < 0.99
    assert encoder.encode([]).shape == (0, 64)


def test_fingerprint_depends_on_the_weights_and_not_the_path(tiny, tmp_path):
    directory = shutil.copytree(tiny(), tmp_path / "model")
    original_fingerprint = compute_fingerprint(resolve_model(directory, "nli"))
    assert original_fingerprint == compute_fingerprint(resolve_model(tiny(), "nli"))
    assert original_fingerprint != compute_fingerprint(resolve_model(directory, "encoder"))
    shutil.copy(tiny(seed=1) / "model.safetensors", directory)
    assert original_fingerprint != compute_fingerprint(resolve_model(directory, "nli"))


@pytest.mark.skipif(os.name != "posix", reason="the stub exporter is a shell script")
def test_killed_export_is_reported_and_leaves_no_files(tiny, tmp_path, monkeypatch):
    exporter_script = tmp_path / "python"
    exporter_script.write_text(
        '#!/bin/sh\nfor last; do :; done\necho half > "$last/fp32.onnx"\nkill -9 $$\n'
    )
    exporter_script.chmod(0o755)
    monkeypatch.setenv("INCHARACTER_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(sys, "executable", str(exporter_script))
    with pytest.raises(ModelError, match="the exporter was killed"):
        ModelRunner.load(resolve_model(tiny(), "nli"))
    assert [path.suffix for path in (tmp_path / "cache/onnx").iterdir()] in ([], [".lock"])


def test_unknown_device_is_rejected(tiny, monkeypatch):
    monkeypatch.setenv("INCHARACTER_DEVICE", "gpu")
    with pytest.raises(InputError, match="auto, cpu or cuda"):
        ModelRunner.load(resolve_model(tiny(), "nli"))


def test_a_warm_chat_needs_neither_the_network_nor_torch(default_agent, closed_address):
    code = (
        "import os, sys; os.environ.pop('ORT_DISABLE_TELEMETRY'); from incharacter import Agent;"
        "assert Agent.load(['I am a nurse.']).reply('Why that job?').source == 'generator';"
        "assert os.environ['ORT_DISABLE_TELEMETRY'] == '1';"
        "print([name for name in ('torch', 'transformers') if name in sys.modules])"
    )
    if shutil.which("nvidia-smi"):
        pytest.skip("a GPU runs on torch")
    env = os.environ | {"HF_ENDPOINT": closed_address}
    process = subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, text=True)
    assert (process.stdout, process.stderr) == ("[]\n", "")
