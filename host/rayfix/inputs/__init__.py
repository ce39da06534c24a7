"""Where records come from, besides a gateway that locates."""
