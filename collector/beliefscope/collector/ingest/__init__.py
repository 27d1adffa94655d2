"""OTLP/HTTP in, rows on disk out."""
