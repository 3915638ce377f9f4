"""What the loop calls of each larger feature. These modules load at every start, so each imports its work on use."""
