"""Topic labels, names, history and example tips."""
