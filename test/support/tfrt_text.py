"""TFRT programs in tests. `$C`, `$H`, `$T` and `fb.` stand for the long names."""

from tfir.compiler import formats

_SHORT = {
    "$C": "!tfrt.chain",
    "$H": "!corert.tensorhandle",
    "$P": "!corert.ophandler",
    "$T": "!tfrt_fallback.tf_tensor",
    "fb.": "tfrt_fallback_async.",
}


def parse(text):
    """The verified module."""
    for short, name in _SHORT.items():
        text = text.replace(short, name)
    module = formats.from_text(text)
    formats.verify(module)
    return module
