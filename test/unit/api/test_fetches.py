"""The structures that `Session.run` takes, and gives back."""

import collections
import dataclasses
import functools
import types

import attrs
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tfir

Pair = collections.namedtuple("Pair", "a b")


@pytest.fixture(scope="module")
def session():
    graph = tfir.Graph()
    for number in (1, 2, 3):
        graph.constant(number, name=f"c{number}")
    graph.op("Neg", [1.0, 2.0], name="vector")
    graph.constant(["a", "b\0"], name="texts")
    graph.constant("é", name="text")
    graph.op("NoOp", name="nothing")
    return tfir.Session(graph)


def twice(session, fetches, feeds=None):
    """The second call takes the cached path, and must agree with the first and a callable."""
    first = session.run(fetches, feeds)
    for again in (session.run(fetches, feeds), session.make_callable(fetches)()):
        assert type(again) is type(first) and again == first
    return first


@pytest.mark.parametrize(
    "make",
    [
        lambda a, b: a,
        lambda a, b: [a, b],
        lambda a, b: (a, b),
        lambda a, b: [b, a, b],
        lambda a, b: [(a, b)],
        lambda a, b: [Pair(a, b)],
        lambda a, b: {"z": a, 3: b},
        lambda a, b: {"k": [a, {"j": Pair(b, ())}], "empty": {}},
        lambda a, b: collections.OrderedDict(z=a, y=b),
        lambda a, b: collections.UserDict(z=a),
        lambda a, b: collections.ChainMap({"z": a, "y": b}),
        lambda a, b: collections.Counter({"z": a, "y": b}),
        lambda a, b: types.MappingProxyType({"z": a}),
        lambda a, b: [],
    ],
)
def test_containers_come_back_alike(session, make):
    result = twice(session, make("c1:0", session.graph["c2:0"]))
    assert repr(result) == repr(make(np.int32(1), np.int32(2)))


def test_subclasses(session):
    class Row(list):
        pass

    class Single(tuple):
        pass

    assert type(twice(session, Row(["c1:0"]))) is list
    assert type(twice(session, Single(["c1:0"]))) is Single
    assert twice(session, collections.defaultdict(list, a="c1:0")).default_factory is list


def test_a_dict_with_other_keys_shares_the_cache_but_not_the_keys(session):
    assert session.run({"a": "c1:0"}) == {"a": 1}
    assert session.run({"b": "c1:0"}) == {"b": 1}


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.recursive(
        st.sampled_from([1, 2, 3, None]),
        lambda inner: (
            st.lists(inner, max_size=3)
            | st.tuples(inner, inner)
            | st.dictionaries(st.sampled_from("abc"), inner)
        ),
    )
)
def test_any_nesting(session, expected):
    def names(item):
        if isinstance(item, dict):
            return {key: names(value) for key, value in item.items()}
        if isinstance(item, list | tuple):
            return type(item)(map(names, item))
        return "nothing" if item is None else f"c{item}:0"

    assert twice(session, names(expected)) == expected


def test_leaves(session):
    scalar, text, texts, op = session.run([b"c1:0", "text:0", "texts:0", "c1"])
    assert type(scalar) is np.int32 and text == "é".encode() and op is None
    assert texts.dtype == object and texts.tolist() == [b"a", b"b\0"]


def test_duplicates_are_one_object(session):
    for _ in range(2):
        a, (b,) = session.run(["vector:0", [session.graph["vector:0"]]])
        assert a is b


@pytest.mark.parametrize("name", ["nope:0", "c1:7", "c1:x", "^c1", ""])
def test_unknown_names(session, name):
    with pytest.raises(ValueError, match="cannot fetch") as caught:
        session.run(name)
    assert isinstance(caught.value, tfir.errors.OpError)


@pytest.mark.parametrize(
    "fetch", [None, [None], 3, np.ones(2), [np.ones(2)], {"c1:0"}, iter([]), {}.values(), Pair]
)
def test_what_is_no_fetch(session, fetch):
    with pytest.raises(TypeError, match="cannot fetch"):
        session.run(fetch)


def test_other_refusals(session):
    with pytest.raises(ValueError, match="did you mean 'vector'"):
        session.run("vectr:0")
    with pytest.raises(ValueError, match="another graph"):
        session.run(tfir.Graph().constant(1))
    loop = []
    loop.append(loop)
    with pytest.raises(ValueError, match="holds itself"):
        session.run(loop)


def test_attrs_classes_hold_exactly_the_results(session):
    @attrs.frozen(cache_hash=True)
    class Base:
        _private: object = attrs.field(converter=lambda name: (name,))

    @attrs.frozen(cache_hash=True)
    class Record(Base):
        checked: object = attrs.field(kw_only=True, validator=attrs.validators.instance_of(str))
        late: object = attrs.field(init=False, default="c3:0")

    fetch = Record("c1:0", checked="c2:0")
    stale = hash(fetch)
    result = twice(session, fetch)
    assert attrs.astuple(result, recurse=False) == ((1,), 2, 3)
    assert hash(result) != stale and fetch.checked == "c2:0"


def test_dataclasses(session):
    @dataclasses.dataclass(frozen=True, slots=True, kw_only=True)
    class Inner:
        a: object

    @dataclasses.dataclass
    class Outer:
        inner: Inner
        derived: object = dataclasses.field(init=False)
        unset: object = dataclasses.field(init=False, compare=False)

        def __post_init__(self):
            self.derived = self.inner.a.replace("1", "2")
            self.label = "kept"

        @functools.cached_property
        def doubled(self):
            return self.derived * 2

    fetch = Outer(Inner(a="c1:0"))
    assert fetch.doubled == "c2:0c2:0"
    result = twice(session, fetch)
    assert (result.inner, result.derived, result.doubled) == (Inner(a=1), 2, 4)
    assert result.label == "kept" and not hasattr(result, "unset")


def test_conversion_registry(session):
    class Base:
        pass

    @dataclasses.dataclass(frozen=True)
    class Sum(Base):
        parts: tuple

    register = tfir.register_session_run_conversion_functions
    register(Base, lambda fetch: ([], lambda results: "never called"))
    register(Sum, lambda s: (s.parts, sum), lambda s, value: [(part, value) for part in s.parts])
    total = Sum(("c1:0", "c2:0"))
    assert session.run([Base(), total]) == [None, 3]
    assert session.run(total, {total: 5}) == 10
    assert session.make_callable(total, [total])(7) == 14
    with pytest.raises(TypeError, match="without a feed function"):
        session.run("c1:0", {Base(): 1})
    for taken in (Base, Sum, object):
        with pytest.raises(ValueError, match="has already been registered so ignore it"):
            register(taken, None)


def test_composite_tensors():
    graph = tfir.Graph()
    a, b, c = (graph.placeholder(tfir.int64) for _ in range(3))
    session = tfir.Session(graph)

    sparse = tfir.SparseTensor(a, b, c)
    doubled = session.run(tfir.SparseTensor(a, b * 2, c), {sparse: ([[0, 1]], [5], [2, 2])})
    assert isinstance(doubled, tfir.SparseTensorValue)
    assert [part.tolist() for part in doubled] == [[[0, 1]], [10], [2, 2]]
    with pytest.raises(ValueError, match="3 parts was fed a value of 2"):
        session.run(a, {sparse: ([[0, 1]], [5])})

    slices = tfir.IndexedSlices(a, b)
    assert session.run(slices, {slices: ([7], [0])}) == tfir.IndexedSlicesValue([7], [0], None)

    ragged = tfir.RaggedTensor(tfir.RaggedTensor(a, b), c)
    value = tfir.RaggedTensorValue(tfir.RaggedTensorValue([1, 2, 3], [0, 1, 3]), [0, 0, 2])
    assert session.run(ragged, {ragged: value}).to_list() == [[], [[1], [2, 3]]]
