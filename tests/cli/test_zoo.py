from incharacter.zoo.registry import CARD_FILE, list_entries


def test_every_entry_is_listed_with_a_one_line_summary(cli):
    rows, lines = cli("zoo", "list", "--json").rows, cli("zoo").out.splitlines()
    assert [(row["name"], row["revision"]) for row in rows] == [
        (spec.name, spec.revision) for spec in list_entries()
    ]
    for row, line in zip(rows, lines, strict=True):
        assert row["summary"][0].isalnum()
        assert line.split(maxsplit=2) == [row["name"], row["kind"], row["summary"]]


def test_every_entry_shows_a_card_with_its_recipe(cli):
    for spec in list_entries():
        result = cli("zoo", "show", spec.name)
        assert (result.code, result.out) == (
            0,
            (spec.directory / CARD_FILE).read_text(encoding="utf-8"),
        )
        assert "incharacter train" in result.out


def test_an_unknown_name_lists_the_entries_and_fetches_nothing(cli):
    for arguments in (("show", "../nope"), ("fetch", "checker", "../nope")):
        result = cli("zoo", *arguments)
        assert (result.code, result.out) == (2, "")
        assert result.err.startswith("error: The zoo has no ../nope. It has: checker")


def test_fetch_prepares_what_chat_needs(cli):
    result = cli("zoo", "fetch")
    assert (result.code, result.out) == (0, "")
    assert "checker is ready" in result.err
    assert "ranker is ready" in result.err
