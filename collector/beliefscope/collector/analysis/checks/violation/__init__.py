"""Whether a call goes against a constraint that was set in words."""
