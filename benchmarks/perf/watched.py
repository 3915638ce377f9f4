"""`bosal`, with a pulse on its event loop. Each late beat is a line in the file that the first argument names."""

import asyncio
import sys
import time

from bosal.app.cli import main

BEAT = 0.01


class Watching(asyncio.DefaultEventLoopPolicy):
    def new_event_loop(self) -> asyncio.AbstractEventLoop:
        loop = super().new_event_loop()

        def beat(due: float, cpu_before: float) -> None:
            now, cpu = time.monotonic(), time.process_time()
            if (late := now - due) > BEAT:
                print(now, late * 1e3, min(cpu - cpu_before, late) * 1e3, file=log, flush=True)
            loop.call_later(BEAT, beat, now + BEAT, cpu)

        loop.call_soon(beat, time.monotonic(), time.process_time())
        return loop


with open(sys.argv.pop(1), "w") as log:
    asyncio.set_event_loop_policy(Watching())
    main()
