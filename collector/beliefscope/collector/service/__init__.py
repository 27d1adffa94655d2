"""The parts of a server process, and how several processes share one store."""
