"""Where records go, besides the log and the alerts."""
