"""Venue reports, prompts and likely complaints, as pure functions of annotated tips."""
