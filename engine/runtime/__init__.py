"""Wires the engine together. Front ends start at `engine.Engine`."""
