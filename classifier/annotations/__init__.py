"""Two-stage annotation of texts: sentiment, suggestions, complaints and opinions."""
