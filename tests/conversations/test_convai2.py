import pytest

from incharacter import InputError, Turn
from incharacter.conversations.convai2 import read_episodes
from incharacter.tasks.examples import iter_ranking_examples


def parse_episodes(tmp_path, text):
    (tmp_path / "c.txt").write_text(text)
    return list(read_episodes(tmp_path / "c.txt"))


def test_parses_personas_silence_escapes_and_candidates(tmp_path):
    [episode] = parse_episodes(
        tmp_path,
        "1 your persona: i swim .\n2 partner's persona: i fly .\n"
        "3 __SILENCE__\thi\n4 a\\nb\tc __PIPE__ d\t\tno|c __PIPE__ d\n",
    )
    assert episode.to_dialogue().partner_persona.facts == ("i fly .",)
    first_example, second_example = iter_ranking_examples(episode)
    assert (first_example.persona.facts, first_example.history, first_example.gold) == (
        ("i swim .",),
        (),
        "hi",
    )
    assert second_example.history == (Turn("bot", "hi"), Turn("partner", "a\nb"))
    assert (second_example.candidates, second_example.gold) == (("no", "c | d"), "c | d")


def test_episode_ends_when_the_counter_stops_increasing(tmp_path):
    episodes = parse_episodes(tmp_path, "1 a\tb\n\n2 c\td\n2 e\tf\n1 g\th")
    assert [len(episode.turns) for episode in episodes] == [4, 2, 2]


@pytest.mark.parametrize(
    ("line", "message"),
    [("a\tb", "starts with its number"), ("2 a", "a tab"), ("2 a\tb\t\tc|d", "not among")],
)
def test_invalid_line_error_has_line_number(tmp_path, line, message):
    with pytest.raises(InputError, match=f"line 2: .*{message}"):
        parse_episodes(tmp_path, f"1 a\tb\n{line}")


def test_official_validation_file_has_twenty_candidates_per_turn(real_data):
    episodes = read_episodes(real_data / "convai2" / "valid_self_original.txt")
    assert [len(candidates) for episode in episodes for candidates in episode.candidates] == [
        20
    ] * 7801
