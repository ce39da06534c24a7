"""Finding tags in range, adding them to a site, and telling a running gateway."""
