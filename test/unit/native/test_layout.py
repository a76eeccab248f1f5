import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, basic_indices

from tfir.dialects.prim.layout import dense
from tfir.runtime.native.memory import Lifetime, plan_arena

QUICK = settings(derandomize=True, database=None, max_examples=150)


def seen(layout, array):
    places = np.tensordot(layout.strides, np.indices(layout.shape), 1) + layout.offset
    return array.ravel()[np.asarray(places, int)]


@st.composite
def views(draw, shape):
    """A slice and a transpose, as a layout and as a function of arrays."""
    index = draw(basic_indices(shape, allow_ellipsis=False, allow_newaxis=True))
    index = index if isinstance(index, tuple) else (index,)
    layout = dense(shape).index(index)
    order = draw(st.permutations(range(len(layout.shape))))
    return layout.permute(order), lambda x: np.transpose(x[index], order)


@QUICK
@given(st.data(), array_shapes(max_dims=4, max_side=6))
def test_views_compose_as_numpy_does(data, shape):
    array = np.arange(np.prod(shape)).reshape(shape)
    inner, first = data.draw(views(shape))
    if not inner.size:
        return
    np.testing.assert_array_equal(seen(inner, array), first(array))
    reshaped = data.draw(st.sampled_from([inner.shape, inner.shape[::-1], (inner.size,)]))
    outer, second = data.draw(views(reshaped))
    if outer.size and (both := outer.through(inner)) is not None:
        np.testing.assert_array_equal(seen(both, array), second(np.reshape(first(array), reshaped)))


def test_a_merged_transpose_is_not_strided():
    transposed = dense((2, 3)).permute([1, 0])
    assert dense((6,)).through(transposed) is None
    assert dense((3, 1, 2)).through(transposed).strides == (1, 0, 3)


@QUICK
@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 4), st.integers(1, 300)), max_size=12))
def test_buffers_that_are_alive_together_do_not_overlap(spans):
    lives = {
        n: Lifetime(first, first + length, size) for n, (first, length, size) in enumerate(spans)
    }
    offsets, total = plan_arena(lives)
    for time in range(14):
        alive = sorted((offsets[n], x.size) for n, x in lives.items() if x.first <= time <= x.last)
        starts = [start for start, _ in alive[1:]] + [total]
        assert all(start + size <= end for (start, size), end in zip(alive, starts, strict=False))


def test_memory_is_reused():
    assert plan_arena({n: Lifetime(n, n + 1, 64) for n in range(10)})[1] == 128
