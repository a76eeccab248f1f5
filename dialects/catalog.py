"""Every dialect by name. A dialect is imported when a text first names it."""

import pkgutil
from collections.abc import Callable
from functools import partial

from xdsl.ir import Dialect

# A dialect's name, and `module:name` of its `Dialect` or of a function that makes it. A dialect
# with a method `undeclared_op(name)` is asked for the class of each op that it does not list.
DIALECTS = {
    "corert": "tfir.dialects.tfrt.corert:CoreRT",
    "prim": "tfir.dialects.prim:Prim",
    "tf": "tfir.dialects.tf_executor:TF",
    "tf_executor": "tfir.dialects.tf_executor:TFExecutor",
    "tf_type": "tfir.dialects.tf_type:dialect",
    "tfg": "tfir.dialects.syntax.context:TFG",
    "tfrt": "tfir.dialects.tfrt.core:TFRT",
    "tfrt_fallback": "tfir.dialects.tfrt.fallback:Fallback",
    "tfrt_fallback_async": "tfir.dialects.tfrt.fallback:FallbackAsync",
}


def load(path: str) -> Dialect:
    found = pkgutil.resolve_name(path)
    dialect: Dialect = found if isinstance(found, Dialect) else found()
    return dialect


def factories() -> dict[str, Callable[[], Dialect]]:
    """The dialects in the form that xDSL's tools take."""
    return {name: partial(load, path) for name, path in DIALECTS.items()}
