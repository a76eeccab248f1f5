"""Reading the `tf` and `tf_executor` dialects."""
