"""What the graph passes are made of: ways to find, evaluate and replace nodes and functions."""
