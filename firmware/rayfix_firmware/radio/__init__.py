"""Live radios: readers, tags, and the gateway's end of the network. docs/radios.md describes the protocol."""
