"""Time each step on TFRT programs of growing size. Linear steps cost the same per op at each size.

python test/bench/time_tfrt.py [OPS ...]
"""

import sys
import time

from tfir.compiler import formats
from tfir.compiler.bef import reader, writer
from tfir.passes.registry import parse_pipeline

HANDLE = "!corert.tensorhandle"


def program(count):
    """A chain of ops, each with an attribute list of its own."""
    lines = [
        f"func.func @main(%c0: !tfrt.chain, %x0: {HANDLE}) -> {HANDLE} {{",
        '  %cpu = corert.get_op_handler %c0 "cpu"',
    ]
    for n in range(count):
        call = f'"tf.LeakyRelu"(%x{n}) {{T = f32, alpha = {n}.5 : f32}} : 1'
        lines.append(f"  %c{n + 1}, %x{n + 1} = corert.executeop.seq(%cpu, %c{n}) {call}")
    return "\n".join([*lines, f"  tfrt.return %x{count} : {HANDLE}", "}"])


def measure(count):
    times = {}

    def timed(step, function, *arguments):
        start = time.process_time()
        result = function(*arguments)
        times[step] = time.process_time() - start
        return result

    module = timed("parse", formats.from_text, program(count))
    timed("verify", formats.verify, module)
    timed("print", formats.to_text, module)
    timed("read .bef", reader.read, timed("write .bef", writer.write, module))
    for each in parse_pipeline("lower-bef-attrs,lower-tfrt-to-tfg,lower-tfg-to-tfrt"):
        timed(each.name, each.apply, None, module)
    return times


if __name__ == "__main__":
    counts = [int(argument) for argument in sys.argv[1:]] or [5_000, 20_000]
    measure(10)
    columns = [measure(count) for count in counts]
    print(f"{'seconds':20}", *(f"{count:>8,} ops" for count in counts))
    for step in columns[0]:
        print(f"{step:20}", *(f"{column[step]:12.2f}" for column in columns))
