import pytest


def test_bench_measures_every_figure(cli, tmp_path):
    (tmp_path / "valid_self_original.txt").write_text(
        "1 your persona: i have a dog .\n2 any pets ?\ti have no dog .\t\thi|i have no dog .\n"
    )
    baseline_name = "cross-encoder/nli-MiniLM2-L6-H768"
    (report,) = cli("bench", "--baseline", baseline_name, "--data", tmp_path, "--json").rows
    assert report["label_agreement"] == report["checker_label_agreement"] == 1
    assert 100 < report["peak_memory_mb"] < 1500
    for key, row in zip(("turn", "pairs", "ranking"), report["tables"]["timings"], strict=True):
        assert report[f"{key}_speedup"] == pytest.approx(row["baseline_ms"] / row["ours_ms"])
    assert report["provenance"]["hardware"]["threads"] >= 1


def test_zoo_model_is_rejected_as_baseline(cli, tmp_path):
    result = cli("bench", "--baseline", "checker", "--data", tmp_path)
    assert result.code == 2 and "Hugging Face checkpoint" in result.err


def test_the_other_suites_time_every_feature_through_every_interface(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("incharacter.evaluation.speed.suites.SOAK_REQUESTS", 8)
    suites = [
        part
        for name in ("interfaces", "guard", "generator", "long", "bank", "soak")
        for part in ("--suite", name)
    ]
    sizes = ("--dialogues", 1, "--ranked-turns", 2, "--logged", 2, "--bank-size", 500)
    baseline_name = "cross-encoder/nli-MiniLM2-L6-H768"
    (report,) = cli(
        "bench", *suites, *sizes, "--baseline", baseline_name, "--data", tmp_path, "--json"
    ).rows
    timed = {(row["feature"], row["interface"]) for row in report["tables"]["interfaces"]}
    assert len(timed) == 4 * 3 + 1
    assert (report["audit_turns"], report["proxy_replies"]) == (14, 7)
    assert report["bank_recall@100"] > 0.99 and report["far_clashes_caught"]
    assert report["small_check_slowdown"] > 0 and report["stream_tenfold_cpu"] > 1
    assert report["generated_turns"] > 0 and report["generator_peak_memory_mb"] > 500
    assert report["memory_mb_after_8"] > 100
