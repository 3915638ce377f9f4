"""The turn: its next step, the gate that judges calls, and recovery."""
