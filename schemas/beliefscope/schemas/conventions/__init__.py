"""What the spans of other instrumentations say. The collector makes runs of them, and the SDK adds them to its own."""
