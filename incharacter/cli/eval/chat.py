"""`incharacter eval chat`."""

from typing import Annotated, Literal

from typer import Option

from incharacter.agents.config import AgentConfig
from incharacter.cli import options, reporting
from incharacter.cli.agent_options import add_agent_options


@add_agent_options()
def chat(
    config: AgentConfig,
    split: Annotated[
        Literal["test", "valid"], Option(help="Tune on valid only, and report test.")
    ] = "test",
    seed: reporting.Seed = 0,
    as_json: options.Json = False,
    html: reporting.Html = None,
    plots: reporting.Plots = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Replies as expected in an exam of known answers, and what retrieval alone answers."""
    reporting.require_report_outputs(html, plots, overwrite)

    from incharacter.agents.agent import Agent
    from incharacter.evaluation.chat import ChatSet, build_chat_report
    from incharacter.evaluation.exam import Exam, add_exam_results

    agent = Agent.from_config(config)
    retrieval_config = config.model_copy(update={"generator": None, "generator_model": None})
    retrieval_agent = Agent.from_config(retrieval_config, checker=agent.checker)
    report = build_chat_report(retrieval_agent, ChatSet.load(split), seed)
    report = add_exam_results(report, agent, Exam.load(split), seed)
    reporting.publish(report, as_json, html, plots)
