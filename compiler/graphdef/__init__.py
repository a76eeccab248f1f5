"""GraphDef messages to and from `tfg`."""
