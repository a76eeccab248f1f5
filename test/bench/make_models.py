"""Build the benchmark models: python make_models.py FOLDER [NAME...]

It needs tensorflow-cpu, and tf2onnx for ONNX Runtime's copy. Weights and inputs are seeded random
numbers. Each FOLDER/NAME gets a frozen model.pb, a SavedModel that still has its variables,
model.onnx, case.json with the tensor names, inputs.npz, and TensorFlow's answers in expected.npz.
"""

import json
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from models import MODELS, floats
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2


def save(folder, network, inputs):
    is_keras = isinstance(network, keras.Model)
    for weight in network.weights if is_keras else ():
        if weight.name in ("bias", "beta"):  # zeros would hide a bias that was dropped
            weight.assign_add(floats(*weight.shape) / 10)

    def forward(*xs):
        return network(list(xs) if xs[1:] else xs[0], training=False) if is_keras else network(*xs)

    specs = [tf.TensorSpec([None, *x.shape[1:]], x.dtype, f"x{n}") for n, x in enumerate(inputs)]
    function = tf.function(forward, autograph=False).get_concrete_function(*specs)
    root = tf.Module()
    root.weights = [variable.value for variable in network.variables] if is_keras else []
    tf.saved_model.save(root, str(folder / "saved_model"), function)

    frozen = convert_variables_to_constants_v2(function, lower_control_flow=False)
    case = {"feeds": [x.name for x in frozen.inputs], "fetches": [y.name for y in frozen.outputs]}
    (folder / "model.pb").write_bytes(frozen.graph.as_graph_def().SerializeToString())
    (folder / "case.json").write_text(json.dumps(case))
    np.savez(folder / "inputs.npz", *inputs)
    np.savez(folder / "expected.npz", *tf.nest.flatten(function(*map(tf.constant, inputs))))
    ends = ["--inputs", ",".join(case["feeds"]), "--outputs", ",".join(case["fetches"])]
    command = [sys.executable, "-m", "tf2onnx.convert", "--graphdef", "model.pb", "--opset", "17"]
    converted = subprocess.run(
        [*command, *ends, "--output", "model.onnx"], cwd=folder, capture_output=True
    )
    print(folder.name, "(not converted to ONNX)" if converted.returncode else "", flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    for name in sys.argv[2:] or MODELS:
        keras.utils.set_random_seed(0)
        save(Path(sys.argv[1], name), *MODELS[name]())
