"""TensorFlow's vocabulary as plain data: messages, ops, dtypes, tensors and errors. No IR."""
