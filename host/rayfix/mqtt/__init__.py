"""The connection to an MQTT broker, and rayfix's own topics and payloads."""
