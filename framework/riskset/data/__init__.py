"""From the user's tables and columns to a checked `Outcome` and `Design`."""
