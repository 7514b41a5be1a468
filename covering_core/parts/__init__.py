"""How parts are found, named, configured and held to their contracts."""
