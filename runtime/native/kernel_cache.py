"""Machine code for kernels. Each is compiled once, and freed with the last program that uses it."""

from collections.abc import Iterable
from weakref import WeakValueDictionary

import attrs
from llvmlite import ir

from tfir.runtime.native.loop_nest import emit_kernel
from tfir.runtime.native.schedule import Schedule
from tfir.runtime.native.target import Library

_BATCH = 12  # kernels in one module: more would only raise the peak of memory


@attrs.define(eq=False)
class Compiled:
    address: int
    library: Library


_KERNELS: WeakValueDictionary[Schedule, Compiled] = WeakValueDictionary()


def compile_kernels(schedules: Iterable[Schedule]) -> dict[Schedule, Compiled]:
    known = {each: _KERNELS.get(each) for each in schedules}
    found = {each: compiled for each, compiled in known.items() if compiled is not None}
    missing = [each for each in known if each not in found]
    for first in range(0, len(missing), _BATCH):
        named = {f"kernel{n}": each for n, each in enumerate(missing[first : first + _BATCH])}
        module = ir.Module()
        for name, each in named.items():
            emit_kernel(module, name, each)
        library = Library(module, named, missing[first].target)
        for name, each in named.items():
            found[each] = _KERNELS[each] = Compiled(library.addresses[name], library)
    return found
