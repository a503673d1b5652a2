"""The predictive distribution over words, and the training of its network."""
