"""Parsers of formats and languages, which need nothing but the text."""
