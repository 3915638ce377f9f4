"""The append-only store of facts, and the only SQL in Bosal."""
