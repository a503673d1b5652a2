"""What a worker publishes, and readers sum: term vectors, word deltas and global parameters."""
