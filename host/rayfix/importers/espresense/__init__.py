"""A site from the config.yaml of ESPresense's companion. Whatever is dropped or guessed is logged."""
