"""SWE-bench and Terminal-Bench: their tasks in, patches out, and their own graders' results."""
