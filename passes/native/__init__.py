"""The way from `tfg` to kernels: outline regions, lower them to `prim`, and fuse."""
