"""Rooms with no coordinates: from the anchors that name theirs, from a survey that names rooms, or from both."""
