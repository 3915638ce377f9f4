"""One step's request to the model."""

from bosal.engine.agent.agent import Agent
from bosal.engine.agent.ending import end_turn
from bosal.engine.context.briefing import news_of_mode, system_prompt
from bosal.engine.records.messages import ProviderError, Request
from bosal.engine.views.choices import Told
from bosal.engine.views.history import History


async def call_model(agent: Agent, text_only: bool) -> None:
    await agent.log.append(*news_of_mode(agent.state[Told], agent.mode))
    history, endpoint = agent.state[History], agent.model.endpoint
    assert history.opened
    request = Request(
        system_prompt(history.opened),
        history.opened.tools,
        history.messages,
        endpoint.max_output_tokens,
        endpoint.effort,
        text_only,
        cache_key=agent.log.id,
    )
    try:
        await agent.model.ask(request, agent.show)
    except ProviderError as error:
        await end_turn(agent, "failed", agent.storable(str(error)))
