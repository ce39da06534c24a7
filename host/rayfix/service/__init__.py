"""What `monitor` and `serve` share: the wiring, supervision, and the stores of the site and the model."""
