"""The cause of a finding, what it reached, and whether the agent recovered."""
