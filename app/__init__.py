"""Front ends. Each speaks to the engine through its bus."""
