"""Which inputs are borrowed, which are converted, and what comes back."""

import sys
import tracemalloc

import numpy as np
import pytest

import minfer

GRID = np.arange(6, dtype=np.float32).reshape(2, 3)
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]


@pytest.fixture
def echo(build):
    def run(declared, value):
        graph = f"g ({declared} x) => ({declared} y) {{ y = Identity(x) }}"
        return minfer.InferenceSession(build(graph)).run(None, {"x": value})[0]

    return run


@pytest.mark.parametrize("name", [*INTEGERS, "bool", "float16", "float", "double"])
def test_numpy_types_pass_through(echo, name):
    given = GRID.astype({"float": "float32"}.get(name, name))
    np.testing.assert_array_equal(echo(f"{name}[2, 3]", given), given, strict=True)


@pytest.mark.parametrize(
    ("name", "carrier"), [("bfloat16", "float32"), ("float8e4m3fn", "float32"), ("int4", "int8")]
)
def test_types_that_numpy_lacks_travel_in_wider_ones(echo, name, carrier):
    np.testing.assert_array_equal(echo(f"{name}[2, 3]", GRID), GRID.astype(carrier), strict=True)


@pytest.mark.parametrize(("name", "least", "most"), [("int4", -8, 7), ("uint4", 0, 15)])
def test_four_bits_refuse_what_they_cannot_hold(echo, name, least, most):
    assert echo(f"{name}[2]", [least, most]).tolist() == [least, most]
    for beyond in (least - 1, most + 1):
        with pytest.raises(minfer.InvalidArgument, match="cannot hold"):
            echo(f"{name}[2]", np.array([0, beyond], np.int8))


@pytest.mark.parametrize(
    "given",
    [
        np.asfortranarray(GRID),
        np.repeat(GRID, 2, axis=1)[:, ::2],
        GRID.astype(">f4"),
        GRID.astype(np.float64),
        GRID.astype(np.uint8),
        GRID.tolist(),
        np.frombuffer(b"\0" + GRID.tobytes(), np.float32, offset=1).reshape(2, 3),
    ],
)
def test_any_array_like_gives_the_same_result(echo, given):
    np.testing.assert_array_equal(echo("float[2, 3]", given), GRID, strict=True)


def test_scalars_and_empty_arrays(echo):
    np.testing.assert_array_equal(echo("int64", 7), np.array(7), strict=True)
    np.testing.assert_array_equal(echo("float", np.float32(2)), np.float32(2), strict=True)
    assert echo("float[N, 3]", GRID[:0]).shape == (0, 3)


@pytest.mark.parametrize(
    ("declared", "given"),
    [("int32[1]", [2**40]), ("int64[1]", [0.5]), ("uint8[1]", [-1]), ("float[1]", ["1"])],
)
def test_a_conversion_that_changes_meaning_is_refused(echo, declared, given):
    with pytest.raises(minfer.InvalidArgument, match="input 'x'"):
        echo(declared, given)


def test_sequences_are_lists(echo):
    items = [np.arange(200, dtype=np.float32), np.ones(1, np.float32)]
    returned = echo("seq(float[N])", items)
    assert [item.tolist() for item in returned] == [item.tolist() for item in items]
    assert echo("seq(float[N])", []) == []


def test_an_optional_input_may_be_left_out(build):
    graph = "g (optional(float[2, 3]) x) => (optional(float[2, 3]) y) { y = Identity(x) }"
    session = minfer.InferenceSession(build(graph))
    assert session.get_inputs()[0].type == "optional(tensor(float))"
    np.testing.assert_array_equal(session.run(None, {"x": GRID}), [GRID])
    assert session.run(None, {}) == [None]


def test_a_contiguous_input_is_borrowed_for_the_run_alone(build):
    session = minfer.InferenceSession(build("g (float[N] x) => (float[1] y) { y = ReduceMax(x) }"))
    x = np.ones(2_000_000, np.float32)
    references = sys.getrefcount(x)

    def peak_bytes(given):
        tracemalloc.start()
        assert session.run(None, {"x": given})[0] == 1
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    assert peak_bytes(x) < x.nbytes / 100
    assert peak_bytes(x[::2]) >= x.nbytes / 2
    assert sys.getrefcount(x) == references
