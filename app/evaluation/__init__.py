"""`bosal eval`: benchmarks of tasks, run through the engine here or on a fleet."""
