"""A classifier network, for a survey that names rooms and has no coordinates."""
