"""OTLP in, rows on disk out."""
