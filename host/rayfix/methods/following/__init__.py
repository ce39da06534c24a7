"""What the tracker and the networks share: the integer stages before and after each one's own core."""
