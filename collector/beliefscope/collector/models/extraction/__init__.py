"""Has a language model turn steps into beliefs, in the background. docs/extraction.md is the reference."""
