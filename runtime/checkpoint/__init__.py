"""Reading TensorFlow's checkpoints: tensor bundles, and the tables of slices before them."""
