import pytest

from support.long_tasks import Provider


@pytest.fixture
def provider(model, agent):
    """A window of 8,000 tokens, of which 1,000 are for the reply. Rules trim, unless a test says otherwise."""
    agent.options |= {
        "context_window_tokens": 8000,
        "max_new_tokens": 1000,
        "history_selector": "rule",
        "allowed_tools": "read_file,write_file,todo_write,artifact",
        "max_steps": 5000,
    }
    return Provider(model, window=8000)
