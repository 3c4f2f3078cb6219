"""Strings and maps, in the forms that ONNX Runtime takes and gives."""

import numpy as np
import pytest

import minfer

WORDS = [["a", "grün"], ["", "猫\0b"]]


@pytest.fixture
def session(build):
    return lambda graph: minfer.InferenceSession(build(graph))


@pytest.mark.parametrize(
    "given",
    [
        WORDS,
        np.array(WORDS),
        np.array(WORDS, object),
        np.array(WORDS, object).T.copy().T,
        np.char.encode(WORDS),
    ],
)
def test_strings_come_back_as_objects(session, given):
    echo = session("g (string[N, 2] x) => (string[N, 2] y) { y = Identity(x) }")
    assert echo.get_inputs()[0].type == "tensor(string)"
    (y,) = echo.run(None, {"x": given})
    np.testing.assert_array_equal(y, np.array(WORDS, object), strict=True)


def test_other_objects_go_by_their_str_but_numeric_arrays_are_refused(session):
    echo = session("g (string[N] x) => (string[N] y) { y = Identity(x) }")
    (y,) = echo.run(None, {"x": np.array([1.5, None, b"\xff"], object)})
    assert y.tolist() == ["1.5", "None", "\udcff"]
    with pytest.raises(minfer.InvalidArgument, match="got float64"):
        echo.run(None, {"x": np.zeros(2)})


def test_an_output_that_is_not_utf8_can_be_fed_again(session):
    join = session("g (string[1] a, string[1] b) => (string[1] y) { y = StringConcat(a, b) }")
    first, second = (join.run(None, {"a": [half], "b": [""]})[0] for half in (b"\xc3", b"\xa9"))
    assert join.run(None, {"a": first, "b": second})[0].tolist() == ["é"]
    with pytest.raises(UnicodeEncodeError):
        join.run(None, {"a": ["\ud800"], "b": [""]})


def test_a_sequence_holds_strings(session):
    echo = session("g (seq(string[N]) x) => (seq(string[N]) y) { y = Identity(x) }")
    assert [item.tolist() for item in echo.run(None, {"x": WORDS})[0]] == WORDS


@pytest.mark.parametrize(
    ("kind", "labels", "keys"),
    [("int64", "int64s = [7, -1]", [7, -1]), ("string", 'strings = ["b", "a"]', ["b", "a"])],
)
def test_zipmap_gives_a_dict_for_each_row(session, kind, labels, keys):
    zipping = session(
        f"g (float[N, 2] x) => (seq(map({kind}, float)) y)"
        f"{{ y = ai.onnx.ml.ZipMap <classlabels_{labels}> (x) }}"
    )
    (declared,) = zipping.get_outputs()
    assert (declared.type, declared.shape) == (f"seq(map({kind},tensor(float)))", [])
    rows = [[0.25, 0.75], [1, 0]]
    assert zipping.run(None, {"x": rows}) == [[dict(zip(keys, row, strict=True)) for row in rows]]


def test_a_dict_is_a_map(session):
    vectorizer = session(
        "g (map(string, float) x) => (float[1, 2] y)"
        '{ y = ai.onnx.ml.DictVectorizer <string_vocabulary = ["a", "b"]> (x) }'
    )
    assert vectorizer.get_inputs()[0].type == "map(string,tensor(float))"
    for given, row in [({"b": 2, "c": 3}, [0, 2]), ({"a": 2, "c": 3}, [2, 0]), ({}, [0, 0])]:
        assert vectorizer.run(None, {"x": given})[0].tolist() == [row]
    with pytest.raises(minfer.InvalidArgument, match="string keys"):
        vectorizer.run(None, {"x": {1: 2}})
