"""The parts of a hijack: an order in a result, its uptake, and whether the request covers it."""
