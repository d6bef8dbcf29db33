import random
import re
from concurrent.futures import ThreadPoolExecutor
from html import escape
from urllib.parse import urlencode

import httpx2
import pytest
from fastapi import FastAPI, Request
from fastapi.responses import HTMLResponse
from playwright.sync_api import expect

from incharacter import Agent
from incharacter.agents.config import AgentConfig
from incharacter.core import limits
from incharacter.server.rehearsal import SimulatedRater, run_rehearsal
from incharacter.server.study import create_study_app
from incharacter.study import quiz
from incharacter.study.design import Design
from incharacter.study.results import Results
from incharacter.study.store import Store

SYSTEMS = {"zebra": AgentConfig(), "okapi": AgentConfig(rerank=False)}
CORRECT_QUIZ_FORM = {"step": "quiz"} | {
    f"q{n}": expected for n, (_, expected) in enumerate(quiz.QUESTIONS)
}


@pytest.fixture
def start_study(serve, agent, tmp_path, monkeypatch):
    monkeypatch.setattr("incharacter.server.study.MIN_REPLY_SECONDS", 0)

    def start_server(**settings):
        design = Design(**{"systems": SYSTEMS, "turns": 1, "chats_per_rater": 1} | settings)
        store = Store.create(tmp_path / "study", design)
        agents = {"zebra": agent, "okapi": Agent(agent.sources, agent.ranker, None)}
        return serve(create_study_app(store, agents)), store

    return start_server


def complete_study(page, message="Any pets?"):
    page.get_by_label("I agree").check()
    page.get_by_role("button", name="Start").click()
    for reply, expected in quiz.QUESTIONS:
        page.get_by_role("group", name=reply).get_by_label(quiz.ANSWERS[expected]).check()
    page.get_by_role("button", name="Continue").click()
    page.get_by_label("Your message").fill(message)
    page.get_by_label("Your message").press("Enter")
    expect(page.locator(".partner")).to_contain_text(message)
    page.get_by_role("group", name="agree with a fact").get_by_label("Yes").check()
    page.get_by_role("group", name="contradict the persona").get_by_label("No").check()
    attention_check = page.get_by_role("group", name="you are reading")
    attention_check.get_by_label(re.search(r"choose (\d)", attention_check.inner_text())[1]).check()
    page.get_by_label("5, very well").check()
    page.get_by_role("button", name="Submit ratings").click()
    return page.locator("#code").inner_text()


def submit_consent(url, query="", token="t" * 32):
    client = httpx2.Client(follow_redirects=True)
    return client, client.post(f"{url}/{query}", data={"token": token, "consent": "on"})


def test_plain_link_rater_completes_the_study_and_can_reload_the_code(page, start_study):
    url, store = start_study()
    page.goto(url)
    code = complete_study(page, "<b>Any</b> pets?")
    (rating,) = Results.read(store).included_ratings
    assert (rating.rater.code, rating.persona_score, rating.marks) == (code, 5, ((True, False),))
    page.goto(url)
    expect(page.locator("#code")).to_have_text(code)


def test_mturk_worker_previews_completes_in_a_frame_and_submits(page, start_study, serve):
    mturk, submitted = FastAPI(), []
    mturk.get("/")(lambda src: HTMLResponse(f'<iframe width=900 height=700 src="{escape(src)}">'))

    @mturk.post("/mturk/externalSubmit")
    async def record_submission(request: Request):
        submitted.append(dict(await request.form()))
        return HTMLResponse("Submitted")

    origin = serve(mturk)
    url, store = start_study(mturk_hosts=[origin])
    frame = page.frame_locator("iframe")
    page.goto(f"{origin}/?{urlencode({'src': f'{url}/?assignmentId=ASSIGNMENT_ID_NOT_AVAILABLE'})}")
    expect(frame.get_by_text("This is a preview")).to_be_visible()
    assert frame.get_by_role("button").count() == 0
    query = urlencode({"assignmentId": "A1", "workerId": "W1", "turkSubmitTo": f"{origin}/"})
    page.goto(f"{origin}/?{urlencode({'src': f'{url}/?{query}'})}")
    code = complete_study(frame)
    frame.get_by_role("button", name="Submit to Mechanical Turk").click()
    expect(frame.get_by_text("Submitted")).to_be_visible()
    assert submitted == [{"assignmentId": "A1", "code": code}]
    assert [rater.worker for rater in Results.read(store).raters] == ["W1"]


def test_prolific_code_is_shown_only_after_completion(page, start_study):
    url, _ = start_study(prolific_code="C0DE42")
    page.goto(f"{url}/?PROLIFIC_PID=p1&STUDY_ID=s&SESSION_ID=x1")
    assert "C0DE42" not in page.content()
    assert complete_study(page) == "C0DE42"
    link = "https://app.prolific.com/submissions/complete?cc=C0DE42"
    expect(page.get_by_role("link")).to_have_attribute("href", link)


def test_rater_responses_contain_no_system_name_or_explanation(start_study):
    url, _ = start_study(turns=2)
    client, first = submit_consent(url)
    forms = [CORRECT_QUIZ_FORM, *({"step": f"chat-1-{n}", "message": "Any pets?"} for n in (0, 1))]
    for response in [first, *(client.post(first.url, data=form) for form in forms)]:
        assert response.status_code == 200
        assert not re.search(
            "zebra|okapi|rank", f"{response.text} {response.url} {response.headers}", re.I
        )
    assert "Rate chat 1" in response.text
    for path in ("/api/reply", "/docs", "/openapi.json", "/v1/models", f"/r/{'u' * 32}"):
        assert client.get(url + path).status_code == 404


def test_concurrent_duplicate_submissions_are_idempotent(start_study):
    url, store = start_study(chats_per_rater=2)
    rating = {"step": "rate-1-1", "consistent0": "no", "contradicts0": "no", "persona": 2}
    with ThreadPoolExecutor(6) as pool:
        client, page = next(pool.map(lambda _: submit_consent(url), range(6)))
        for form in (
            CORRECT_QUIZ_FORM,
            {"step": "chat-1-0", "message": "Hi!"},
            rating | {"reading": 1},
        ):
            responses = pool.map(lambda form: client.post(page.url, data=form), [form] * 6)
            assert {response.status_code for response in responses} == {200}
    results = Results.read(store)
    assert (len(results.raters), len(results.ratings)) == (1, 1)
    assert [len(dialogue.turns) for _, dialogue in results.chats.values()] == [2, 0]


def test_rejected_submission_preserves_the_input(start_study):
    client, page = submit_consent(start_study()[0])
    assert "answer every question" in client.post(page.url, data={"step": "quiz"}).text
    client.post(page.url, data=CORRECT_QUIZ_FORM)
    long_message = "x" * (limits.STUDY_MESSAGE_CHARACTERS + 1)
    response = client.post(page.url, data={"step": "chat-1-0", "message": long_message})
    assert (response.status_code, long_message in response.text) == (422, True)
    assert (
        client.post(page.url, data={"message": "x" * limits.STUDY_REQUEST_BYTES}).status_code == 413
    )


def test_failed_quiz_cannot_be_retaken(start_study):
    client, page = submit_consent(start_study()[0])
    client.post(page.url, data=dict.fromkeys(CORRECT_QUIZ_FORM, "neither") | {"step": "quiz"})
    assert "do not qualify" in client.post(page.url, data=CORRECT_QUIZ_FORM).text


def test_worker_id_alone_does_not_authenticate_a_rater(start_study):
    url, _ = start_study()
    _, rater_page = submit_consent(url, "?PROLIFIC_PID=p1&SESSION_ID=s1")
    repeat_visit = httpx2.get(f"{url}/?PROLIFIC_PID=p1&SESSION_ID=s1", follow_redirects=True)
    assert repeat_visit.url == rater_page.url
    for query in ("?PROLIFIC_PID=p1", "?PROLIFIC_PID=p1&SESSION_ID=s2"):
        assert httpx2.get(f"{url}/{query}").status_code == 400
        assert submit_consent(url, query, "u" * 32)[1].status_code == 400
    disallowed_query = "?assignmentId=A&workerId=W&turkSubmitTo=https://www.mturk.com.example"
    assert "not an address that the study allows" in httpx2.get(f"{url}/{disallowed_query}").text


def test_results_require_the_secret_and_requests_are_rate_limited(start_study, monkeypatch):
    url, store = start_study()
    SimulatedRater(url, random.Random(0), ["Hi!"]).complete_study()
    for path in ("/results", "/status"):
        assert httpx2.get(url + path).status_code == 401
        assert httpx2.get(url + path, auth=("", "guess")).status_code == 401
    assert "SIMULATED" in httpx2.get(f"{url}/results", auth=("", store.secret), timeout=120).text
    monkeypatch.setattr(limits, "RATER_REQUESTS_PER_MINUTE", 3)
    client, page = submit_consent(url)
    assert [client.get(page.url).status_code for _ in range(3)] == [200, 200, 429]


def test_no_acknowledged_rating_is_lost_when_the_server_is_killed():
    figures = run_rehearsal(
        rater_count=4, pause_seconds=0.5, turn_count=2, kill_count=3, seed=0
    ).figures
    assert (figures["kills"], figures["finished"], figures["errors"]) == (3, 4, 0)
    assert figures["ratings_acknowledged"] == figures["ratings_stored"] == 8
    assert figures["ratings_lost"] == 0
