import copy

import numpy as np
import pytest

import minfer

APPENDS = """g (float[B, 1, T, 2] x, float[B, 1, past, 2] past_key)
    => (float y, float[B, 1, all, 2] present_key) {
    present_key = Concat<axis = 2>(past_key, x)
    y = ReduceSum<keepdims = 0>(present_key)
}"""


def tokens(*values):
    return {"x": np.repeat(np.float32(values), 2).reshape(1, 1, -1, 2)}


def test_a_cache_is_kept_cut_and_copied(build):
    state = minfer.State(minfer.InferenceSession(build(APPENDS)), max_tokens=4)
    assert state.run(None, tokens(1, 2)) == [6]
    other = state.copy()
    assert state.run(["y"], tokens(3)) == [12]
    with pytest.raises(minfer.OutOfMemory, match="the cache is full"):
        state.run(None, tokens(4, 5))
    state.truncate(1)
    assert (state.length, other.length) == (1, 2)
    assert other.run(None, tokens(10)) == [26]
    state["past_key"] = other["past_key"] * 2
    assert copy.deepcopy(state).run(None, tokens(1)) == [54]
    assert state.run(None, tokens(0)) == [52]
    state.reset()
    assert state.run(None, tokens(7)) == [14]


def test_state_is_neither_fed_nor_fetched(build):
    state = minfer.State(minfer.InferenceSession(build(APPENDS)))
    with pytest.raises(minfer.InvalidArgument, match="is state"):
        state.run(None, {**tokens(1), "past_key": tokens(1)["x"]})
    with pytest.raises(minfer.InvalidArgument, match="is state"):
        state.run(["present_key"], tokens(1))


def test_silero_keeps_its_own_state(real_models):
    session = minfer.InferenceSession(real_models / "silero_vad.onnx")
    state, by_hand = minfer.State(session), np.zeros((2, 1, 128), np.float32)
    for chunk in np.random.default_rng(0).normal(size=(5, 1, 576)).astype(np.float32):
        feed = {"input": chunk, "sr": np.array(16000)}
        expected, by_hand = session.run(None, {**feed, "state": by_hand})
        np.testing.assert_array_equal(state.run(None, feed)[0], expected)
