"""What fills a conversation's window."""

from bosal.engine.runtime.conversation import Conversation
from bosal.engine.views.window import Fill


def used(conversation: Conversation) -> tuple[int, int]:
    """The tokens in use, and the window. It counts nothing, so it can be asked after every fact."""
    return conversation.state[Fill].tokens, conversation.endpoint.context_window_tokens
