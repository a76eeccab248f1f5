"""The errors that tfir raises. They have TensorFlow's class names, and derive from `OpError`."""

from tfir.dialects.proto.errors import *  # noqa: F403
