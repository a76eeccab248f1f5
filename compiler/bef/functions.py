"""The body of a BEF function as numbers, checked for agreement with itself."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from tfir.compiler.bef import layout
from tfir.compiler.bef.layout import Cursor, corrupt


class Kernel(NamedTuple):
    position: int
    """Where it is in the file."""
    code: int
    location: int
    operands: Sequence[int]
    attributes: Sequence[int]
    functions: Sequence[int]
    results: Sequence[int]
    users: Sequence[Sequence[int]]
    """For each result, the kernels that use it."""


class Body(NamedTuple):
    """Each register is assigned once, before its first use."""

    position: int
    location: int
    register_count: int
    arguments: Sequence[int]
    kernels: Sequence[Kernel]
    """All but the entry."""
    results: Sequence[int]


def read_body(cursor: Cursor, argument_count: int, result_count: int) -> Body:
    position, location, use_counts = cursor.position, cursor.varint(), cursor.counted()
    # The third number is the kernel's stream, which is only a hint for scheduling.
    table = [(cursor.varint(), cursor.varint(), cursor.varint()) for _ in range(cursor.count())]
    results = [cursor.varint() for _ in range(result_count)]
    cursor.skip(-cursor.position % 4)
    first = cursor.position
    kernels: list[Kernel] = []
    for offset, operand_count, _ in table:
        if first + offset != cursor.position:
            raise corrupt(cursor.position, f"kernel {len(kernels)} is listed at another offset")
        kernels.append(kernel := _read_kernel(cursor))
        if operand_count != len(kernel.operands):
            raise corrupt(kernel.position, f"the kernel is listed with {operand_count} operands")
    if not kernels or not _is_entry(kernels[0], len(use_counts), argument_count):
        raise corrupt(first, f"the function lacks an entry kernel for {argument_count} arguments")
    _check_registers(position, kernels, results, use_counts)
    return Body(position, location, len(use_counts), kernels[0].results[1:], kernels[1:], results)


def _read_kernel(cursor: Cursor) -> Kernel:
    position = cursor.position
    code, location, *counts = cursor.words(6)
    user_counts = cursor.words(counts[-1])
    operands, attributes, functions, results = map(cursor.words, counts)
    users = [*map(cursor.words, user_counts)]
    return Kernel(position, code, location, operands, attributes, functions, results, users)


def _is_entry(kernel: Kernel, register_count: int, argument_count: int) -> bool:
    return (
        (kernel.code, kernel.location) == (layout.ENTRY_KERNEL, layout.ENTRY_LOCATION)
        and not (kernel.operands or kernel.attributes or kernel.functions)
        and len(kernel.results) == 1 + argument_count
        and kernel.results[0] == register_count
    )


def _check_registers(
    position: int, kernels: Sequence[Kernel], results: Sequence[int], use_counts: Sequence[int]
) -> None:
    """TFRT runs by the lists of users and we by the operands, so the two must say the same."""
    start = len(use_counts)  # the entry's own register, used by kernels that have no operands
    users: dict[int, list[int]] = {}
    for number, kernel in enumerate(kernels):
        for register in kernel.operands or ([start] if number else []):
            if register not in users or (register == start and kernel.operands):
                raise corrupt(kernel.position, f"register {register} is used before it is set")
            users[register].append(number)
        for register in kernel.results:
            if register in users or register > start:
                raise corrupt(kernel.position, f"register {register} cannot be set here")
            users[register] = []
    for kernel in kernels:
        for register, listed in zip(kernel.results, kernel.users, strict=True):
            if sorted(listed) != users[register]:
                raise corrupt(
                    kernel.position, f"the users of register {register} are not as listed"
                )
    if len(users) != start + 1 or max(results, default=-1) >= start:
        raise corrupt(position, "the function has a register that nothing sets")
    returns = Counter(results)
    for register, count in enumerate(use_counts):
        if count != len(users[register]) + returns[register]:
            raise corrupt(position, f"register {register} is not used {count} times, as listed")
