"""New site folders: from a template, a table of scans, or ESPresense's configuration."""
