"""Beliefs that outlive a run. docs/lasting-beliefs.md is the reference."""
