import pytest

from incharacter.core.openmp import configure_openmp


@pytest.mark.parametrize(
    ("platform", "environment", "expected"),
    [
        ("linux", {}, {}),
        ("darwin", {}, {"KMP_DUPLICATE_LIB_OK": "TRUE", "OMP_NUM_THREADS": "1"}),
        (
            "darwin",
            {"OMP_NUM_THREADS": "4"},
            {"KMP_DUPLICATE_LIB_OK": "TRUE", "OMP_NUM_THREADS": "4"},
        ),
    ],
)
def test_defaults_apply_only_on_macos_and_keep_existing_values(platform, environment, expected):
    configure_openmp(platform, environment)
    assert environment == expected
