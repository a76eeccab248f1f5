"""TFRT programs, lowered and run; and graphs that have been to TFRT and back."""

import pickle
from pathlib import Path

import numpy as np
import pytest

import tfir
from tfir.compiler import formats
from tfir.compiler.bef import reader, writer
from tfir.dialects import tfg
from tfir.passes.tfrt.from_tfg import lower_to_tfrt
from tfir.passes.tfrt.to_tfg import lower_to_tfg
from tfrt_text import parse

EXAMPLE = Path(__file__).parents[2] / "examples" / "program.mlir"


def callable_of(module, entry=""):
    """The entry function, as a Python function on one session."""
    lower_to_tfg(module, entry)
    formats.verify(module)
    interface = tfg.Interface.of(module)
    session = tfir.Session(tfir.Graph.from_module(module))
    return session.make_callable([*interface.fetches], [*interface.feeds])


@pytest.fixture(params=["directly", "through BEF and back"])
def compiled(request):
    """Every program also takes both lowerings and BEF, which must not change what it does."""

    def compile_text(text, entry=""):
        module = parse(text)
        if request.param != "directly":
            lower_to_tfg(module, entry)
            lower_to_tfrt(module)
            formats.verify(module)
            return callable_of(reader.read(writer.write(module)))
        return callable_of(module, entry)

    return compile_text


def test_the_example_runs_as_text_and_as_bef(tmp_path):
    formats.save(formats.read_module(EXAMPLE), tmp_path / "program.bef")
    for path in (EXAMPLE, tmp_path / "program.bef"):
        best, shape = tfir.Session(tfir.load(path)).run(["result0:0", "result1:0"])
        np.testing.assert_array_equal(best, np.int32([2, 0]), strict=True)
        np.testing.assert_array_equal(shape, np.int64([2, 3]), strict=True)


def test_a_pickled_program_keeps_its_interface():
    graph = tfir.load(EXAMPLE)
    assert graph.interface.fetches
    assert pickle.loads(pickle.dumps(graph)).interface == graph.interface


def test_scalars(compiled):
    run = compiled("""func.func @main(%a: i32, %b: i32) -> (i32, i32, i1, i64, complex<f32>) {
      %quotient, %remainder = tfrt.div.i32 %a, %b
      %product = tfrt.mul.i32 %quotient, %b
      %sum = tfrt.add.i32 %product, %remainder
      %same = tfrt.equal.i32 %sum, %a
      %yes = tfrt.constant.i1 1
      %both = tfrt.and.i1 %same, %yes
      %x = tfrt.constant.f32 -2.75
      %whole = "tfrt.cast.f32_to_i64"(%x) : (f32) -> i64
      %z = tfrt.constant.complex64 1.0, 2.0
      tfrt.return %quotient, %remainder, %both, %whole, %z : i32, i32, i1, i64, complex<f32>
    }""")
    assert run(-7, 2) == [-3, -1, True, -2, 1 + 2j]
    with pytest.raises(tfir.errors.InvalidArgumentError, match="zero"):
        run(1, 0)


def test_recursion_through_if(compiled):
    run = compiled("""func.func @factorial(%n: i64) -> i64 {
      %one = tfrt.constant.i64 1
      %small = "tfrt.lessequal.i64"(%n, %one) : (i64, i64) -> i1
      %result = tfrt.if %small, %n, %one : (i64, i64) -> i64 {
        tfrt.return %one : i64
      } else {
        %less = "tfrt.minus.i64"(%n, %one) : (i64, i64) -> i64
        %rest = tfrt.call @factorial(%less) : (i64) -> i64
        %product = tfrt.mul.i64 %n, %rest
        tfrt.return %product : i64
      }
      tfrt.return %result : i64
    }""")
    assert [run(n) for n in (0, 10)] == [[1], [3628800]]


BRANCHES = """
func.func @same(%a: i32) -> i32 { tfrt.return %a : i32 }
func.func @twice(%a: i32) -> i32 { %b = tfrt.add.i32 %a, %a tfrt.return %b : i32 }
func.func @cond(%p: i1, %a: i32) -> i32 {
  %b = tfrt.cond %p @same @twice(%a) : (i32) -> (i32)
  tfrt.return %b : i32
}
func.func @case(%i: i32, %a: i32) -> i32 {
  %b = tfrt.case %i [@same, @twice](%a) : (i32) -> (i32)
  tfrt.return %b : i32
}
func.func @once(%a: i32) -> (i32, i32) {
  %b = tfrt.once @twice(%a) : (i32) -> (i32)
  %c = tfrt.once @twice(%b) : (i32) -> (i32)
  tfrt.return %b, %c : i32, i32
}
func.func @repeat(%n: i32, %a: i32) -> i32 {
  %b = tfrt.repeat.i32 %n, %a : i32 {
    %c = tfrt.call @twice(%a) : (i32) -> i32
    tfrt.return %c : i32
  }
  tfrt.return %b : i32
}"""


@pytest.mark.parametrize(
    ("entry", "calls"),
    [
        ("cond", {(True, 3): [3], (False, 3): [6]}),
        ("case", {(0, 3): [3], (1, 3): [6], (-1, 3): [6], (9, 3): [6]}),
        ("once", {(3,): [6, 6], (50,): [6, 6]}),
        ("repeat", {(4, 3): [48], (0, 3): [3], (-1, 3): [3]}),
    ],
)
def test_control_flow(compiled, entry, calls):
    run = compiled(BRANCHES, entry)
    assert {arguments: run(*arguments) for arguments in calls} == calls


def test_an_unknown_entry_is_an_error():
    with pytest.raises(tfir.errors.NotFoundError, match="no function @cas to run; did you mean"):
        lower_to_tfg(parse(BRANCHES), "cas")


def test_prints_happen_in_chain_order_though_no_chain_is_returned(compiled, capsys):
    run = compiled("""
    func.func @step(%ch: $C, %n: i32) -> ($C, i32, i1) {
      %printed = tfrt.print.i32 %n, %ch
      %one = tfrt.constant.i32 1
      %next = tfrt.add.i32 %n, %one
      %go = "tfrt.lessequal.i32"(%next, %one) : (i32, i32) -> i1
      tfrt.return %printed, %next, %go : $C, i32, i1
    }
    func.func @main(%ch: $C, %go: i1) {
      %zero = tfrt.constant.i32 0
      %a, %n = tfrt.while %go @step(%ch, %zero) parallel_iterations(1) : ($C, i32) -> ($C, i32)
      %b = tfrt.print.i1 %go, %a
      %half = tfrt.constant.f64 0.5
      %c = tfrt.print.f64 %half, %b
      %t = corert.create_dense_tensor.i8 {shape = [2], value = [-1 : i8]}
      %d = "corert.print_tensorhandle"(%t, %c) : ($H, $C) -> $C
      tfrt.return
    }""")
    run(True)
    assert capsys.readouterr().out == "int32 = 0\nint32 = 1\nint1 = 1\nf64 = 0.500000\n[-1 -1]\n"
    run(False)
    assert capsys.readouterr().out.startswith("int1 = 0\n")


def test_tensor_control_flow(compiled):
    run = compiled("""
    func.func @small(%ch: $C, %x: $H) -> ($C, $H) {
      %cpu = corert.get_op_handler %ch "cpu"
      %limit = corert.const_dense_tensor dense<100.0> : tensor<f64>
      %p = corert.executeop(%cpu) "tf.Less"(%x, %limit) : 1
      tfrt.return %ch, %p : $C, $H
    }
    func.func @square(%ch: $C, %x: $H) -> ($C, $H) {
      %cpu = corert.get_op_handler %ch "cpu"
      %y = corert.executeop(%cpu) "tf.Square"(%x) : 1
      tfrt.return %ch, %y : $C, $H
    }
    func.func @same(%ch: $C, %x: $H) -> ($C, $H) { tfrt.return %ch, %x : $C, $H }
    func.func @main(%ch: $C, %x: $H) -> ($H, $T) {
      %a, %y = corert.while @small @square(%ch, %x) : ($H) -> ($H)
      %empty = corert.const_string_tensor {shape = [], value = [""]}
      %b, %z = corert.cond %empty @square @same(%a, %y) : ($H) -> ($H)
      %t = fb.corert_tensorhandle_to_fallback_tensor %z {device = "cpu"} : ($H) -> ($T)
      %u = fb.batch_function device("cpu") @pass(%t) {max_batch_size = 4} : 1
      tfrt.return %z, %u : $H, $T
    }
    func.func @pass(%ch: $C, %t: $T) -> ($C, $T) { tfrt.return %ch, %t : $C, $T }""")
    assert run(3) == [6561.0, 6561.0]


def test_resources_are_set_up_once_and_outlive_a_call(compiled):
    run = compiled("""
    func.func @_tfrt_resource_init(%ch: $C) -> $C {
      %one = fb.const_dense_tensor dense<1> : tensor<i64>
      %end = fb.set_resource %ch, %one {device = "cpu", index = 4 : i64}
      tfrt.return %end : $C
    }
    func.func @double(%ch: $C) -> $T {
      %a, %old = fb.get_resource %ch {device = "cpu", indices = [4]} : ($C) -> ($C, $T)
      %b = fb.createop(%a) key(0) device("cpu") "tf.AddV2"() {T = i64} num_args(2)
      %new = fb.executeop key(0) cost(1) device("cpu") "tf.AddV2"(%old, %old) : 1
      %c = fb.set_resource %b, %new {device = "cpu", index = 4 : i64}
      tfrt.return %old : $T
    }""")
    assert [run() for _ in range(3)] == [[1], [2], [4]]


def test_ops_that_share_a_kernel_share_its_random_stream(compiled):
    run = compiled("""func.func @main(%ch: $C) -> ($T, $T) {
      %a = fb.createop(%ch) key(0) device("cpu") "tf.RandomUniform"()
        {T = i32, dtype = f32, seed = 1, seed2 = 2} num_args(1)
      %shape = fb.const_dense_tensor dense<> : tensor<0xi32>
      %b, %x = fb.executeop.seq(%a) key(0) cost(1) device("cpu") "tf.RandomUniform"(%shape) : 1
      %c, %y = fb.executeop.seq(%b) key(0) cost(1) device("cpu") "tf.RandomUniform"(%shape) : 1
      tfrt.return %x, %y : $T, $T
    }""")
    first, second = run()
    assert first != second


def test_constants_survive_bef(tmp_path):
    values = {
        "strings": np.array([b"\xff", b"a", b"a"], object),
        "splat": np.full((40, 40), 1.5, np.float16),
        "nan": np.float32([np.nan, -0.0, np.inf]),
        "empty": np.zeros((0, 3), np.complex128),
    }
    graph = tfir.Graph()
    for name, value in values.items():
        graph.constant(value, name=name)
    formats.save(graph, tmp_path / "constants.bef")
    session = tfir.Session(tfir.load(tmp_path / "constants.bef"))
    for name, value in values.items():
        np.testing.assert_array_equal(session.run(f"{name}:0"), value, strict=True)


def test_a_graph_keeps_its_names_shapes_and_cuts(tmp_path):
    graph = tfir.Graph()
    x = graph.placeholder(tfir.float32, [None], name="in/x")
    graph.op("Unique", graph.op("Abs", x, name="middle"), name="out")
    formats.save(graph, tmp_path / "whole.bef")
    session = tfir.Session(tfir.load(tmp_path / "whole.bef"))
    assert session.run("out:1", {"in/x:0": [1, -2, -1]}).tolist() == [0, 1, 0]
    with pytest.raises(ValueError, match="shape"):
        session.run("out:1", {"in/x:0": 1})

    module = graph.to_module()
    tfg.Interface(["middle:0"], ["out:0"]).attach(module)
    lower_to_tfrt(module)
    assert callable_of(module)([-1, 1, -1])[0].tolist() == [-1, 1]
