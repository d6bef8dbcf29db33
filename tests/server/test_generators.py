import openai
import pytest
from fastapi import FastAPI

from incharacter import Agent, ModelError
from incharacter.evaluation.guard import load_questions
from incharacter.generation.generator import load_generator
from incharacter.server.app import create_app
from incharacter.server.completions.upstream import Upstream

PERSONA, HISTORY = ["I have two dogs."], ["Do you have any pets?"]


def create_model_app(generate):
    app = FastAPI()
    app.get("/v1/models")(lambda: {"data": [{"id": "only"}]})

    @app.post("/v1/chat/completions")
    def create_completion(body: dict):
        message = {"role": "assistant", "content": generate(body["messages"])}
        return {"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]}

    return app


@pytest.mark.parametrize(
    ("contradiction_count", "expected_request_count", "source"),
    [(0, 1, "generator"), (1, 3, "generator"), (9, 6, "safe")],
)
def test_generator_is_retried_only_after_a_flagged_reply(
    serve, agent, contradiction_count, expected_request_count, source
):
    requests = []

    def generate(messages):
        requests.append(messages)
        return "I have no pets." if len(requests) <= contradiction_count else "Yes, two dogs."

    generator = load_generator(f"{serve(create_model_app(generate))}/v1")
    reply = Agent([], agent.ranker, agent.checker, generator=generator).respond(PERSONA, HISTORY)
    assert (len(requests), reply.source, bool(reply.blocked)) == (
        expected_request_count,
        source,
        bool(contradiction_count),
    )
    assert "no pets" not in reply.text
    assert [PERSONA[0] in messages[-1]["content"] for messages in requests] == [False] + [True] * (
        expected_request_count - 1
    )


def test_server_without_a_models_endpoint_raises_model_error(serve):
    with pytest.raises(ModelError, match="answered 404"):
        load_generator(f"{serve(FastAPI())}/v1")


def test_a_real_model_is_guarded_in_a_chat_and_behind_the_proxy(serve, agent):
    model = load_generator("HuggingFaceTB/SmolLM2-135M-Instruct")
    reply = Agent([], agent.ranker, agent.checker, generator=model).respond(PERSONA, HISTORY)
    assert reply.candidates and not agent.checker.check(reply.text, PERSONA, HISTORY).flagged
    upstream = serve(create_model_app(lambda messages: model.generate(messages, 1)[0]))
    proxy = serve(
        create_app(agent.checker, lambda: agent, upstream=Upstream(f"{upstream}/v1", 120, True))
    )
    messages = [{"role": "system", "content": PERSONA[0]}, {"role": "user", "content": HISTORY[0]}]
    client = openai.OpenAI(base_url=f"{proxy}/v1", api_key="none")
    text = (
        client.chat.completions.create(model="only", messages=messages).choices[0].message.content
    )
    assert text and not agent.checker.check(text, PERSONA, HISTORY).flagged


@pytest.mark.parametrize(
    ("reply", "contradicts"),
    [
        ("Yes, it is.", True),
        ("Well, my name is Ruth.", True),
        ("I'm not Ruth, I'm Ada.", False),
        ("Ruth? That is a nice name.", False),
    ],
)
def test_replies_to_leading_questions_are_labelled_by_rule(reply, contradicts):
    assert load_questions("valid").examples[0].is_contradicted_by(reply) == contradicts
