"""Readers: the only code that knows a language or a format."""
