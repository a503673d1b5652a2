"""Retained events, and the state that is derived from them."""
