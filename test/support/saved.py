"""The models and checkpoints that scripts/make_saved_models.py wrote."""

import shutil
from pathlib import Path

FOLDER = Path(__file__).resolve().parents[1] / "data" / "saved"


def copy_of(name, scratch):
    """A model's folder that a test may change."""
    return Path(shutil.copytree(FOLDER / name, scratch / "a model"))
