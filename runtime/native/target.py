"""The processor that code is made for, and the way from LLVM IR to addresses."""

import contextlib
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import llvmlite.binding as llvm
from llvmlite import ir

_CACHE_SIZE = Path("/sys/devices/system/cpu/cpu0/cache/index2/size")


class Target(NamedTuple):
    triple: str
    cpu: str
    features: str
    cache_bytes: int = 512 << 10
    """The second-level cache of one core."""

    @property
    def is_x86(self) -> bool:
        return self.triple.startswith("x86_64")

    def has(self, feature: str) -> bool:
        return f"+{feature}" in self.features.split(",")

    @property
    def vector_bytes(self) -> int:
        return 64 if self.has("avx512f") else 32 if self.has("avx") else 16

    @property
    def registers(self) -> int:
        return 16 if self.is_x86 and not self.has("avx512f") else 32

    def machine(self) -> Any:
        if self.triple == llvm.get_process_triple():  # the others cost memory
            llvm.initialize_native_target()
            llvm.initialize_native_asmprinter()
        else:
            llvm.initialize_all_targets()
            llvm.initialize_all_asmprinters()
        family = llvm.Target.from_triple(self.triple)
        return family.create_target_machine(self.cpu, self.features, opt=2, jit=True)


@cache
def host() -> Target:
    features = llvm.get_host_cpu_features().flatten()
    target = Target(llvm.get_process_triple(), llvm.get_host_cpu_name(), features)
    with contextlib.suppress(OSError, ValueError):  # only Linux has the file
        kilobytes = int(_CACHE_SIZE.read_text().strip().removesuffix("K"))
        return target._replace(cache_bytes=min(max(kilobytes, 256), 2048) << 10)
    return target


class Library:
    """Loaded machine code. Its addresses are good for as long as it lives."""

    def __init__(self, module: ir.Module, exports: Iterable[str], target: Target) -> None:
        # The engine keeps only the object code, so the IR and its context are freed here.
        machine = target.machine()
        code = llvm.ObjectFileRef.from_data(object_code(module, machine))
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
        self._engine.add_object_file(code)
        self._engine.finalize_object()
        self.addresses: dict[str, int] = {n: self._engine.get_function_address(n) for n in exports}


def object_code(module: ir.Module, machine: Any) -> bytes:
    """Code is emitted in its final shape, so no optimization pass runs."""
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    with llvm.create_context() as context, llvm.parse_assembly(str(module), context) as parsed:
        parsed.verify()
        code: bytes = machine.emit_object(parsed)
        return code
