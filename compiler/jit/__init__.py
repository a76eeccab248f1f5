"""When a call runs on NumPy, and when as native code."""

from tfir.compiler.jit.executable import Executable as Executable
from tfir.compiler.jit.settings import Settings as Settings
