import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from incharacter.study.design import Design
from incharacter.study.platforms import Arrival
from incharacter.study.raters import Mark, Raters
from incharacter.study.store import Store


@pytest.fixture
def create_raters(tmp_path):
    return lambda **settings: Raters(Store.create(tmp_path / "s", Design(**settings)))


def start_rater(raters, token):
    raters.add_rater(Arrival(), str(token))
    raters.save_quiz_result(raters.read_progress(str(token)).rater_id, True)
    return raters.read_progress(str(token))


def complete_tasks(raters, token, passes_attention_check=True):
    progress, tasks = start_rater(raters, token), []
    while progress.task:
        tasks.append(progress.task)
        marks = [Mark(True, False)] * progress.task.reply_count
        raters.save_rating(
            progress.rater_id,
            progress.task,
            3,
            marks,
            progress.task.attention_answer if passes_attention_check else 0,
        )
        progress = raters.read_progress(str(token))
    return tasks


def test_concurrent_assignments_are_balanced_and_within_the_quota(create_raters):
    raters = create_raters(chats_per_system=12)
    with ThreadPoolExecutor(8) as pool:
        progresses = list(pool.map(lambda token: start_rater(raters, token), range(30)))
    tasks = [progress.task for progress in progresses if progress.task]
    assert Counter(task.system for task in tasks) == {"reranked": 12, "plain": 12}
    assert set(Counter((task.system, task.dialogue.persona) for task in tasks).values()) == {2}
    assert sum(progress.stage == "full" for progress in progresses) == 6


def test_each_rater_is_assigned_both_systems_in_random_order_with_different_personas(create_raters):
    raters = create_raters()
    pairs = [complete_tasks(raters, token) for token in range(30)]
    assert all(a.system != b.system and a.dialogue.persona != b.dialogue.persona for a, b in pairs)
    assert {first.system for first, _ in pairs} == {"reranked", "plain"}


def test_slots_of_idle_or_excluded_raters_are_reassigned(create_raters, monkeypatch):
    raters = create_raters(chats_per_system=1, chats_per_rater=1)
    complete_tasks(raters, "careless", passes_attention_check=False)
    complete_tasks(raters, "careful")
    abandoned_task = start_rater(raters, "leaves").task
    assert not raters.has_available_slot()
    later = time.time() + 21 * 60
    monkeypatch.setattr(time, "time", lambda: later)
    assert start_rater(raters, "next").task.system == abandoned_task.system
    assert raters.read_progress("leaves").task == abandoned_task


def test_each_transcript_is_assigned_to_the_configured_number_of_distinct_raters(
    create_raters, tmp_path
):
    row = '{"persona": ["I am a cook."], "message": "Job?", "reply": "Cook no. %d."}\n'
    (tmp_path / "bot.jsonl").write_text("".join(row % n for n in range(4)))
    raters = create_raters(transcripts=[str(tmp_path / "bot.jsonl")], chats_per_rater=3)
    assigned_chats = [[task.chat for task in complete_tasks(raters, token)] for token in range(6)]
    assert all(len(set(chats)) == len(chats) for chats in assigned_chats)
    assert Counter(chat for chats in assigned_chats for chat in chats) == dict.fromkeys(
        (1, 2, 3, 4), 3
    )
