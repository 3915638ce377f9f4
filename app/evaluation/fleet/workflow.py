"""The workflow of one attempt."""

from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy

ACTIVITY = "bosal-attempt"
LONGEST = timedelta(days=7)


@workflow.defn(name="bosal-task", sandboxed=False)
class TaskWorkflow:
    @workflow.run
    async def run(self, order: bytes, lost_after: float) -> bytes:
        result: bytes = await workflow.execute_activity(
            ACTIVITY,
            order,
            result_type=bytes,
            start_to_close_timeout=LONGEST,
            heartbeat_timeout=timedelta(seconds=lost_after),
            retry_policy=RetryPolicy(maximum_attempts=1),  # a second one would spend the same share again
        )
        return result
