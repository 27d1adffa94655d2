"""Text as terms in one spelling, in any language."""
