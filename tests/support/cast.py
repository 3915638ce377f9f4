"""Scripts for a conversation and its workers, on one model server."""

import json
from collections import defaultdict, deque


class Cast:
    """Gives each conversation its own script. It is known by a word of its first message, such as a worker's task."""

    def __init__(self, model):
        self.scripts, self.requests = {}, defaultdict(list)
        model.fallback = self._play

    def __call__(self, **scripts):
        for word, steps in scripts.items():
            self.scripts.setdefault(word, deque()).extend(steps)

    def _play(self, request):
        first = json.dumps(request["messages"][0])
        [word] = (word for word in self.scripts if word in first)
        self.requests[word].append(request)
        return self.scripts[word].popleft()

    def heard(self, word, n=-1):
        return json.dumps(self.requests[word][n]["messages"])

    def tools(self, word):
        return {tool["name"] for tool in self.requests[word][-1].get("tools", ())}

    def toolless(self, word):
        return [request.get("tool_choice") == {"type": "none"} for request in self.requests[word]]
