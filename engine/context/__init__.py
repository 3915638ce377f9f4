"""What the model is told, and how it is kept within the window."""
