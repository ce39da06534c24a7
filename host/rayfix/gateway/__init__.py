"""The client of a gateway: its transport and protocol, in real time or in a replay, on a board or on the host."""
