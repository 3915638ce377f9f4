"""The user's own commands around a prompt, a call and an answer. Loaded only once one is due."""
