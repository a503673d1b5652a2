"""The suggestion service: the HTTP API, the web page and their metrics."""
