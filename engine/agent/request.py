"""One step's request to the model."""

from bosal.engine.agent.admission import admit
from bosal.engine.agent.agent import Agent
from bosal.engine.agent.ending import end_turn
from bosal.engine.context.briefing import news_of_mode
from bosal.engine.records.budget import LimitReached
from bosal.engine.records.messages import ProviderError
from bosal.engine.views.choices import Told

OVERFLOW_RETRIES = 2


async def call_model(agent: Agent, text_only: bool) -> None:
    await agent.log.append(*news_of_mode(agent.state[Told], agent.mode))
    for retries in range(OVERFLOW_RETRIES + 1):
        last = retries == OVERFLOW_RETRIES
        try:
            await agent.model.ask(await admit(agent, text_only, deep=last), agent.show)
            return None
        except LimitReached as limit:
            return await end_turn(agent, "cost_limit", str(limit))
        except ProviderError as error:
            if error.fault != "overflow":
                return await end_turn(agent, "failed", agent.storable(str(error)))
            from bosal.engine.agent.overflow import explained, learn

            if last:
                return await end_turn(agent, "failed", agent.storable(await explained(agent, error)))
            await learn(agent, error)
    return None
