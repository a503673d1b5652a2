"""Text processing (tokenizer, stemmer, vocabulary, sentiment) and shared array utilities."""
