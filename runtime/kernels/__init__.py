"""NumPy kernels, one file to a family. `registry` explains how to write one."""
