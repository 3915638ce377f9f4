"""The front end for Feishu and Lark.

An event comes by `webhook` or `connection`, and `intake` commits it to the `store` before it is acknowledged. A `chat`
hands it to the engine, `replies` turns the engine's facts into `cards`, and the `outbox` sends them through the `api`.
"""
