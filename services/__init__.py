"""What users call: the HTTP service, the web page, the command line and settings."""
