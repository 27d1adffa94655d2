"""What a conversation has observed, asserted and done so far, with each belief's history."""
