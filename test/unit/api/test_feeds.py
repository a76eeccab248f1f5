"""The keys and values of `feed_dict`."""

import pickle

import attrs
import numpy as np
import pytest

import tfir


def fed(dtype, value):
    graph = tfir.Graph()
    x = graph.placeholder(dtype, name="x")
    return np.asarray(tfir.Session(graph).run(graph.op("Identity", x), {x: value}))


@pytest.fixture
def session():
    graph = tfir.Graph()
    x = graph.placeholder(tfir.float32, [None, 2], name="x")
    y = graph.placeholder(tfir.float32, [], name="y")
    graph.op("AddV2", graph.op("Neg", x, name="minus"), y, name="z")
    return tfir.Session(graph)


@pytest.mark.parametrize(
    ("dtype", "value", "expected"),
    [
        ("int32", [1.0, -2.0], [1, -2]),
        ("int32", np.array([2**31 - 1]), [2**31 - 1]),
        ("int64", [2**62 + 1, 1.0], [2**62 + 1, 1]),
        ("uint64", [2**64 - 1, 0], [2**64 - 1, 0]),
        ("int32", [], []),
        ("bool", [0, 1], [False, True]),
        ("float32", np.array([0.1]), [np.float32(0.1)]),
        ("float32", np.array([1, 2], ">f4"), [1, 2]),
        ("float32", 1 + 0j, 1),
        ("bfloat16", [1.5], [1.5]),
        ("string", ["é", b"a\0"], ["é".encode(), b"a\0"]),
        ("string", np.array([["a"]]), [[b"a"]]),
    ],
)
def test_casts_that_keep_the_value(dtype, value, expected):
    result = fed(dtype, value)
    assert result.tolist() == expected
    assert dtype == "string" or result.dtype.name == dtype


@pytest.mark.parametrize(
    ("dtype", "value"),
    [
        ("int32", 2**40),
        ("int32", [2**40]),
        ("int32", np.array([0, 2**31])),
        ("int32", [1.9]),
        ("int32", np.array([np.nan])),
        ("int32", np.array([2.0**31], np.float32)),
        ("int64", np.array([2.0**63])),
        ("int64", np.array([2**63], np.uint64)),
        ("int64", 2**70),
        ("uint64", np.array([-1])),
        ("uint8", np.array([-1], np.int8)),
        ("bool", 2),
        ("bool", "False"),
        ("int32", None),
        ("float32", None),
        ("float32", [1j]),
        ("string", 3),
        ("resource", 0),
        ("float32", tfir.Graph().constant(1.0)),
    ],
)
def test_casts_that_would_change_it(dtype, value):
    with pytest.raises(TypeError, match="feed 'x:0'"):
        fed(dtype, value)


@pytest.mark.parametrize(
    ("dtype", "value"), [("float32", [[1], []]), ("float32", "abc"), ("string", [["a"], []])]
)
def test_values_that_are_no_array(dtype, value):
    with pytest.raises(ValueError, match="feed 'x:0'"):
        fed(dtype, value)


@pytest.mark.parametrize("name", ["x:0", "minus:0"])
def test_shapes_are_checked_on_every_call(session, name):
    assert session.run("z:0", {name: np.zeros((1, 2)), "y:0": 1}).tolist() == [[1, 1]]
    with pytest.raises(ValueError, match=r"expected shape \[\?, 2\], got \[1, 3\]"):
        session.run("z:0", {name: np.zeros((1, 3)), "y:0": 1})


def test_an_unfed_placeholder(session):
    with pytest.raises(tfir.errors.InvalidArgumentError, match=r"'y'.*needs a feed"):
        session.run("z:0", {"x:0": [[1, 2]]})
    with pytest.raises(tfir.errors.InvalidArgumentError, match="needs a feed"):
        session.run("y", {"y:0": 1})


def test_a_fetched_feed_is_the_converted_value(session):
    x = np.ones((1, 2), np.float32)
    for _ in range(2):
        same, scalar, z = session.run(["x:0", "y:0", "z:0"], {"x:0": x, "y:0": 3})
        assert same is x and type(scalar) is np.ndarray and z.tolist() == [[2, 2]]
    assert x.flags.writeable


def test_the_later_of_two_spellings_wins(session):
    feeds = {"y:0": 1, "x:0": [[0, 0]], session.graph["y:0"]: 2}
    for _ in range(2):
        assert session.run("z:0", feeds).tolist() == [[2, 2]]


def test_nested_keys(session):
    @attrs.frozen
    class Inputs:
        x: object
        y: object

    x = np.ones((1, 2))
    for feeds in (
        {("x:0", ("y:0",)): [x, 5]},
        {Inputs("x:0", "y:0"): Inputs(x, 5)},
        {("x:0", "y:0"): {"b": 5, "a": x}},
    ):
        assert session.run("z:0", feeds).tolist() == [[4, 4]]
    with pytest.raises(ValueError, match="has 2 parts, but its value has 3"):
        session.run("z:0", {("x:0", "y:0"): ([[1, 1]], 5)})
    with pytest.raises(ValueError, match="fed twice"):
        session.run("z:0", {("x:0", "y:0"): (x, 5), "y:0": 5})


@pytest.mark.parametrize("key", ["y", "nope:0", 3, None, tfir.Graph().constant(1.0)])
def test_bad_keys(session, key):
    with pytest.raises(TypeError, match="cannot feed"):
        session.run("z:0", {key: 1})


def test_feeds_must_be_a_mapping(session):
    with pytest.raises(TypeError, match="mapping"):
        session.run("y:0", [("y:0", 1)])


def test_marks_against_feeding_and_fetching(session):
    session.graph.prevent_feeding("minus:0")
    session.graph.prevent_fetching("z")
    with pytest.raises(ValueError, match="not to be fed"):
        session.run("minus:0", {"minus:0": [[1, 2]]})
    with pytest.raises(tfir.errors.InaccessibleTensorError):
        session.run("z:0")


def test_a_variable_copies_a_feed_that_was_unpickled():
    """Such an array lives in a `bytes` object, and yet can be written to."""
    feed = pickle.loads(pickle.dumps(np.ones(1000, np.float32), protocol=4))
    graph = tfir.Graph()
    x = graph.placeholder(tfir.float32, [1000])
    variable, session = graph.variable(x), tfir.Session(graph)
    session.run(variable.initializer, {x: feed})
    feed[:] = 2
    assert (session.run(variable) == 1).all()
