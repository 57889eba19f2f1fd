"""Heads: each learns one target from examples, and predicts it for new pairs."""
