"""Skills and Markdown commands: finding, reading and routing them."""
