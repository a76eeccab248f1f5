"""Looking inside a model: its inputs and outputs, its make-up, its picture and its time."""
