"""New site folders: from a template, a wide table, or ESPresense's configuration."""
