"""Event schemas, validation, decoding and producer-side serialization."""
