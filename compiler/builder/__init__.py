"""Building graphs from Python, and the operations and tensors that stand for their parts."""
