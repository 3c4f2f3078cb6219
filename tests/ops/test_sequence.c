/* Sequences and optionals. */
#include "tests/support/model.h"

/* s = [[1], [2, 3], [4, 5, 6]] */
static test_model *three_items(void) {
    test_model *m = new_model(18);
    input(m, "x", MINFER_FLOAT32, "6");
    input(m, "at", MINFER_INT32, "*");
    node(m, "s = SplitToSequence(x, [1,2,3])");
    feed(m, "x", "6", COUNTING_FROM(1));
    feed(m, "at", "", ALL(0));
    return m;
}

static test_model *ragged_with(const char *line) {
    test_model *m = three_items();
    node(m, "%s", line);
    output(m, "y");
    return m;
}

TEST(an_item_is_found_from_either_end) {
    test_model *m = ragged_with("y = SequenceAt(s, at)");
    expect(m, "y", "1", ALL(1));
    feed(m, "at", "", ALL(-2));
    expect(m, "y", "2", VALUES(2, 3));
    feed(m, "at", "", ALL(3));
    expect_error(m, "position 3 is out of range for 3 items");
    feed(m, "at", "", ALL(-4));
    expect_error(m, "position -4");
    feed(m, "at", "2", ALL(0));
    expect_error(m, "one element");
}

TEST(items_are_inserted_and_erased) {
    test_model *m = three_items();
    node(m, "last = SequenceInsert(s, [7.0])");
    node(m, "middle = SequenceInsert(last, [8.0,9.0], -3)");
    node(m, "shorter = SequenceErase(middle, 2)");
    node(m, "shortest = SequenceErase(shorter)");
    node(m, "y = ConcatFromSequence(shorter) axis=0");
    node(m, "length = SequenceLength(shortest)");
    output(m, "y, shortest, length");
    expect(m, "y", "7", VALUES(1, 8, 9, 4, 5, 6, 7));
    expect_item(m, "shortest", 2, "3", VALUES(4, 5, 6));
    expect(m, "length", "", ALL(3));
}

TEST(a_loop_collects_items_in_a_sequence) {
    test_model *m = new_model(17);
    input(m, "count", MINFER_INT64, "");
    test_model *body = subgraph(m, "body");
    input(body, "i", MINFER_INT64, "");
    input(body, "going", MINFER_BOOL, "");
    input(body, "old", MINFER_INT64, "sequence *");
    node(body, "new = SequenceInsert(old, i)");
    output(body, "going, new");
    node(m, "none = SequenceEmpty() dtype=7");
    node(m, "all = Loop(count, , none) body=$body");
    node(m, "y = ConcatFromSequence(all) axis=0 new_axis=1");
    output(m, "y");
    feed(m, "count", "", ALL(40));
    expect(m, "y", "40", COUNTING_FROM(0));
    feed(m, "count", "", ALL(0));
    expect_error(m, "the sequence is empty");
}

TEST(inner_axes_are_split_and_joined) {
    test_model *m = new_model(17);
    input(m, "x", MINFER_INT16, "2x3");
    node(m, "pairs = SplitToSequence(x, 2) axis=1");
    node(m, "columns = SplitToSequence(x) axis=-1 keepdims=0");
    node(m, "same = ConcatFromSequence(pairs) axis=-1");
    node(m, "again = ConcatFromSequence(columns) axis=-1 new_axis=1");
    node(m, "turned = ConcatFromSequence(columns) axis=0 new_axis=1");
    output(m, "pairs, same, again, turned");
    feed(m, "x", "2x3", COUNTING_FROM(1));
    expect_item(m, "pairs", 0, "2x2", VALUES(1, 2, 4, 5));
    expect_item(m, "pairs", 1, "2x1", VALUES(3, 6));
    expect(m, "same", "2x3", COUNTING_FROM(1));
    expect(m, "again", "2x3", COUNTING_FROM(1));
    expect(m, "turned", "3x2", VALUES(1, 4, 2, 5, 3, 6));
}

TEST(large_sequences_are_the_same_on_any_team) {
    test_model *m = new_model(17);
    input(m, "x", MINFER_FLOAT32, "50x900");
    node(m, "parts = SplitToSequence(x, 400) axis=1");
    node(m, "more = SequenceInsert(parts, x, 1)");
    node(m, "y = ConcatFromSequence(more) axis=1");
    node(m, "both = SequenceConstruct(x, y)");
    output(m, "both");
    expect_same_everywhere(m);
}

static const char *const mistakes[][2] = {
    {"y = Relu(s)", "sequence"},
    {"y = SequenceAt(x, 0)", "input 0 is not a sequence"},
    {"y = SequenceLength(x)", "input 0 is not a sequence"},
    {"y = SequenceInsert(s, s)", "input 1 is not a tensor"},
    {"y = SequenceInsert(s, at)", "int32"},
    {"y = SequenceInsert(s, x, 4)", "position 4"},
    {"y = SequenceAt(s, 0.0)", "cannot be float32"},
    {"y = SplitToSequence(x, 0)", "the size 0"},
    {"y = SplitToSequence(x, [2,2])", "do not add up to 6"},
    {"y = SplitToSequence(x, [7,-1])", "do not add up to 6"},
    {"y = ConcatFromSequence(s) axis=0 new_axis=1", "cannot join 1 and 2"},
    {"y = ConcatFromSequence(s) axis=1", "axis 1"},
    {"y = Optional()", "neither an input nor a type"},
};

TEST_EACH(mistakes_are_named, MF_COUNT_OF(mistakes)) {
    expect_error(ragged_with(mistakes[_i][0]), mistakes[_i][1]);
}

TEST(a_sequence_has_a_limit_on_its_length) {
    test_model *m = new_model(17);
    input(m, "x", MINFER_FLOAT32, "*");
    node(m, "y = SplitToSequence(x)");
    output(m, "y");
    feed(m, "x", "100000000x0", EMPTY);
    expect_error(m, "100000000 items", "limit of 1048576");
}

TEST(an_optional_holds_a_tensor_or_a_sequence) {
    test_model *m = three_items();
    node(m, "maybe = Optional(s)");
    node(m, "has = OptionalHasElement(maybe)");
    node(m, "y = OptionalGetElement(maybe)");
    node(m, "z = Optional(x)");
    output(m, "has, y, z");
    expect(m, "has", "", ALL(1));
    expect_item(m, "y", 1, "2", VALUES(2, 3));
    expect(m, "z", "6", COUNTING_FROM(1));
}

TEST(an_absent_optional_has_no_element) {
    test_model *m = three_items();
    node(m, "nothing = Optional() type=$x");
    node(m, "has = OptionalHasElement(nothing)");
    node(m, "unnamed = OptionalHasElement()");
    output(m, "nothing, has, unnamed");
    ck_assert_int_eq(minfer_value_kind(result(m, "nothing")), MINFER_NONE);
    expect(m, "has", "", ALL(0));
    expect(m, "unnamed", "", ALL(0));
    node(m, "y = OptionalGetElement(nothing)");
    output(m, "y");
    expect_error(m, "the optional has no value");
}

TEST(a_sequence_is_constructed_in_the_order_of_the_inputs) {
    test_model *m = new_model(17);
    input(m, "x", MINFER_FLOAT32, "2");
    node(m, "y = SequenceConstruct([7.0], x)");
    output(m, "y");
    feed(m, "x", "2", VALUES(8, 9));
    ck_assert_uint_eq(minfer_value_item_count(result(m, "y")), 2);
    expect_item(m, "y", 0, "1", VALUES(7));
    expect_item(m, "y", 1, "2", VALUES(8, 9));
}
