"""The JSON API: one module a topic, each with its `ENDPOINTS`."""
