"""Facts about the checks that ran."""
