"""Everything that asks a language model: the client, the daily budget, the queue, the judge and extraction."""
