"""Execution: plans, NumPy kernels, resources and native code."""
