"""BEF, the binary form of TFRT programs."""
