"""The passes on TFRT programs, and the lowerings between them and `tfg`."""
