"""Each page has a `layout` and, if it is interactive, a `register` for its callbacks."""
