"""The IR: TensorFlow's protos and ops, and the dialects built on them."""
