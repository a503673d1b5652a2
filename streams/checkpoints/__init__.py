"""Checkpoints: each partition's retained events, annotations, topic assignments and offsets."""
