"""Names that the integration's modules share."""

DOMAIN = "rayfix"
