"""What runs in an analysis process. It holds the live conversations, and has no access to the store."""
