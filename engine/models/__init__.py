"""Calling a model: reserve, send, settle, retry."""
