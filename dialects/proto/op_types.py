"""The groups of TensorFlow's ops that the runtime, the passes and the tools all tell apart."""

BARE_PLACEHOLDERS = ("Placeholder", "PlaceholderV2")
"""These fail unless they are fed."""
PLACEHOLDERS = (*BARE_PLACEHOLDERS, "PlaceholderWithDefault")
VARIABLES = ("VarHandleOp", "Variable", "VariableV2")

CALLS = ("PartitionedCall", "StatefulPartitionedCall")
CHOICES = ("Case", "If", "StatelessCase", "StatelessIf")
LOOPS = ("StatelessWhile", "While")

MERGES = ("Merge", "RefMerge")
NEXT_ITERATIONS = ("NextIteration", "RefNextIteration")
ENTERS = ("Enter", "RefEnter")
EXITS = ("Exit", "RefExit")
SWITCHES = ("Switch", "RefSwitch", "_SwitchN")
V1_CONTROL_FLOW = frozenset(
    (*MERGES, *NEXT_ITERATIONS, *SWITCHES, *ENTERS, *EXITS, "ControlTrigger", "LoopCond")
)
"""The ops that make values dead or move them between loop frames."""

INIT_TABLES = "init_all_tables"
"""The customary name of the NoOp that fills a graph's lookup tables."""
