"""What happened, as stored, and the pure functions that say what still stands."""
