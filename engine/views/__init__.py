"""Pure folds over a conversation's facts. Live running and recovery read the same ones."""
