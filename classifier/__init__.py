"""Suggestion mining: features, templates and the factorization machine."""
