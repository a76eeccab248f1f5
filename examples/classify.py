"""Read handwritten digits with a frozen TensorFlow graph, and fetch into an attrs class."""

from pathlib import Path
from typing import Any

import attrs
import numpy as np

import tfir

HERE = Path(__file__).parent


@attrs.frozen
class Reading:
    digit: Any
    probabilities: Any


def main():
    images = np.load(HERE / "images.npy")
    with tfir.Session(tfir.load(HERE / "digits.pb")) as session:
        # The names go in, and a Reading of arrays comes back.
        reading = session.run(Reading("digit:0", "probabilities:0"), {"image:0": images})
    for digit, probabilities in zip(reading.digit, reading.probabilities, strict=True):
        print(f"{digit} ({probabilities[digit]:.1%} sure)")


if __name__ == "__main__":
    main()
