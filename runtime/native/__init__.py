"""Machine code for fused `prim` functions, through llvmlite."""
