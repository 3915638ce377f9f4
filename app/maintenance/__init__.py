"""`bosal maintain`: tries patches against a fixed contract, and points at the one that the user activates."""
