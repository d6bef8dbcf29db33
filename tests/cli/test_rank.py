import json

from incharacter.core.messages import parse_history
from incharacter.personas.parser import parse_persona

ROW = {
    "id": "a",
    "persona": ["I have two dogs."],
    "history": ["Do you have any pets?"],
    "candidates": ["The train leaves at six.", "I do not have any pets.", "Yes, two dogs."],
}


def test_order_matches_agent_rank(cli, agent):
    ranked = agent.rank(ROW["candidates"], ROW["persona"], ROW["history"])
    result = cli("rank", "--input", "-", stdin=json.dumps(ROW))
    assert result.rows == [ROW | {"order": [candidate.index for candidate in ranked]}]


def test_reranking_lowers_a_contradiction_and_can_be_turned_off(cli, agent):
    def get_order(*options):
        return cli("rank", "--input", "-", *options, stdin=json.dumps(ROW)).rows[0]["order"]

    scored = agent.score(
        ROW["candidates"], parse_persona(ROW["persona"]), parse_history(ROW["history"])
    )
    assert get_order("--lambda", 1000)[-1] == 1
    assert get_order("--lambda", 1000, "--no-rerank") == [candidate.index for candidate in scored]


def test_only_candidates_are_required_and_an_error_has_its_line_number(cli):
    rows = '{"candidates": []}\n{"candidates": ["Hi!"]}\n{"candidates": ["Hi!", 3]}\n'
    result = cli("rank", "--input", "-", stdin=rows)
    assert [row["order"] for row in result.rows] == [[], [0]]
    assert result.code == 2
    assert "line 3: a candidate must be text" in result.err
