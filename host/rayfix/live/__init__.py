"""The session that merges the gateways' records, and the live state that is built from them."""
