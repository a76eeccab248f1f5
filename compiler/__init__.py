"""What users touch: file formats, graphs, sessions and the commands."""
