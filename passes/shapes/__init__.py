"""Static shapes: what is known of a value, the rule for each op, and whole-graph analysis."""
