"""The same tasks on Temporal: one workflow an attempt, with one activity that is never retried."""
