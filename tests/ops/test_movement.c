/* The operators that copy elements by a rule of their attributes, against plain references. */
#include "tests/ops/one_node.h"

static const minfer_dtype sized_types[] = {MINFER_FLOAT32, MINFER_UINT8, MINFER_INT16,
                                           MINFER_INT64};

/* A random tensor of one of those types, and the shape of a result. */
typedef struct trial {
    minfer_dtype dtype;
    int rank;
    int64_t dims[5], out_dims[5];
    double *values, *expected;
    size_t count; /* of the result */
} trial;

static trial new_trial(int number) {
    random_seed((uint64_t)number);
    trial t = {sized_types[number % 4], (int)random_int(1, 5)};
    for (int axis = 0; axis < t.rank; axis++)
        t.out_dims[axis] = t.dims[axis] = random_int(1, t.rank <= 2 ? 90 : 32 >> (t.rank - 2));
    t.values = test_alloc(element_count(t.dims, t.rank), sizeof *t.values);
    for (size_t i = 0; i < element_count(t.dims, t.rank); i++)
        t.values[i] = (double)random_int(0, 255);
    return t;
}

static void size_result(trial *t) {
    t->count = element_count(t->out_dims, t->rank);
    t->expected = test_alloc(t->count, sizeof *t->expected);
}

static void check_trial(const trial *t, const char *line) {
    test_model *m = one_node(19, t->dtype, shape_text(t->dims, t->rank),
                             NUMBERS(t->values, element_count(t->dims, t->rank)), line);
    expect(m, "y", shape_text(t->out_dims, t->rank), NUMBERS(t->expected, t->count));
    expect_same_everywhere(m);
}

TEST_EACH(transpose_matches_the_reference, 40) {
    trial t = new_trial(_i);
    int64_t perm[5] = {0}, from[5], to[5];
    for (int axis = 0; axis < t.rank; axis++) {
        const int64_t other = random_int(0, axis);
        perm[axis] = perm[other];
        perm[other] = axis;
    }
    for (int axis = 0; axis < t.rank; axis++)
        t.out_dims[axis] = t.dims[perm[axis]];
    size_result(&t);
    for (size_t i = 0; i < t.count; i++) {
        unravel(i, t.out_dims, t.rank, to);
        for (int axis = 0; axis < t.rank; axis++)
            from[perm[axis]] = to[axis];
        t.expected[i] = t.values[ravel(from, t.dims, t.rank)];
    }
    check_trial(&t, text("y = Transpose(x) perm=%s", list_text(perm, t.rank)));
}

TEST_EACH(slice_matches_the_reference, 32) {
    trial t = new_trial(_i);
    int64_t starts[5], ends[5], steps[5], at[5];
    for (int axis = 0; axis < t.rank; axis++) {
        steps[axis] = (const int64_t[]){1, 1, 1, 2, 3, -1, -2}[random_int(0, 6)];
        const int64_t skipped = random_int(0, t.dims[axis] / 3), left = t.dims[axis] - skipped;
        starts[axis] = steps[axis] > 0 ? skipped : left - 1;
        ends[axis] = steps[axis] > 0 ? INT64_MAX : -INT64_MAX;
        t.out_dims[axis] = (left - 1) / (steps[axis] > 0 ? steps[axis] : -steps[axis]) + 1;
    }
    size_result(&t);
    for (size_t i = 0; i < t.count; i++) {
        unravel(i, t.out_dims, t.rank, at);
        for (int axis = 0; axis < t.rank; axis++)
            at[axis] = starts[axis] + at[axis] * steps[axis];
        t.expected[i] = t.values[ravel(at, t.dims, t.rank)];
    }
    check_trial(&t, text("y = Slice(x, %s, %s, , %s)", list_text(starts, t.rank),
                         list_text(ends, t.rank), list_text(steps, t.rank)));
}

static int64_t padded_source(const char *mode, int64_t at, int64_t size) {
    if (strcmp(mode, "wrap") == 0)
        return (at % size + size) % size;
    while (strcmp(mode, "reflect") == 0 && size > 1 && (at < 0 || at >= size))
        at = at < 0 ? -at : 2 * (size - 1) - at;
    return mf_clamp(at, 0, size - 1);
}

TEST_EACH(pad_matches_the_reference, 32) {
    trial t = new_trial(_i);
    const char *mode = (const char *[]){"constant", "reflect", "edge", "wrap"}[_i / 4 % 4];
    int64_t pads[10], at[5];
    for (int axis = 0; axis < t.rank; axis++) {
        pads[axis] = random_int(0, 8 - t.rank);
        pads[t.rank + axis] = random_int(0, 2);
        t.out_dims[axis] += pads[axis] + pads[t.rank + axis];
    }
    size_result(&t);
    for (size_t i = 0; i < t.count; i++) {
        unravel(i, t.out_dims, t.rank, at);
        bool inside = true;
        for (int axis = 0; axis < t.rank; axis++) {
            const int64_t place = at[axis] - pads[axis];
            at[axis] = padded_source(mode, place, t.dims[axis]);
            inside &= at[axis] == place;
        }
        const bool constant = !inside && strcmp(mode, "constant") == 0;
        t.expected[i] = constant ? 0 : t.values[ravel(at, t.dims, t.rank)];
    }
    check_trial(&t, text("y = Pad(x, %s) mode=%s", list_text(pads, 2 * t.rank), mode));
}

/* Tile repeats any axes, and Concat of a tensor with itself repeats one. */
TEST_EACH(tile_and_concat_match_the_reference, 24) {
    trial t = new_trial(_i);
    const int joined = _i < 12 ? (int)random_int(0, t.rank - 1) : -1;
    int64_t repeats[5], at[5];
    for (int axis = 0; axis < t.rank; axis++) {
        repeats[axis] = joined < 0 ? random_int(1, 2) : axis == joined ? 3 : 1;
        t.out_dims[axis] *= repeats[axis];
    }
    size_result(&t);
    for (size_t i = 0; i < t.count; i++) {
        unravel(i, t.out_dims, t.rank, at);
        for (int axis = 0; axis < t.rank; axis++)
            at[axis] %= t.dims[axis];
        t.expected[i] = t.values[ravel(at, t.dims, t.rank)];
    }
    check_trial(&t, joined < 0 ? text("y = Tile(x, %s)", list_text(repeats, t.rank))
                               : text("y = Concat(x, x, x) axis=%d", joined));
}

TEST(pad_crops_by_negative_amounts) {
    expect(counting_node(18, "2x3", "y = Pad(x, [-1,2], 9.0, [-1])"), "y", "2x4",
           VALUES(1, 2, 9, 9, 4, 5, 9, 9));
    expect(counting_node(9, "2", "y = Pad(x) pads=[1,0] value=7.0"), "y", "3", VALUES(7, 0, 1));
    expect(counting_node(18, "5x1", "y = CenterCropPad(x, [2,2])"), "y", "2x2", VALUES(1, 0, 2, 0));
}

TEST(expand_broadcasts_both_ways) {
    expect(counting_node(13, "2x1", "y = Expand(x, [2,1,2])"), "y", "2x2x2",
           VALUES(0, 0, 1, 1, 0, 0, 1, 1));
}

TEST(split_leaves_the_last_part_shorter) {
    test_model *m = counting_node(18, "2x5", "y, , z = Split(x) axis=1 num_outputs=3");
    output(m, "z");
    expect(m, "y", "2x2", VALUES(0, 1, 5, 6));
    expect(m, "z", "2x1", VALUES(4, 9));
}

TEST(blocks_move_between_depth_and_space) {
    expect(counting_node(13, "1x8x1x1", "y = DepthToSpace(x) blocksize=2"), "y", "1x2x2x2",
           VALUES(0, 2, 4, 6, 1, 3, 5, 7));
    expect(counting_node(13, "1x4x1x2", "y = DepthToSpace(x) blocksize=2 mode=CRD"), "y", "1x1x2x4",
           VALUES(0, 2, 1, 3, 4, 6, 5, 7));
    expect(counting_node(13, "1x2x2x2", "y = SpaceToDepth(x) blocksize=2"), "y", "1x8x1x1",
           VALUES(0, 4, 1, 5, 2, 6, 3, 7));
}

TEST(trilu_takes_any_diagonal) {
    expect(counting_node(14, "2x3", "y = Trilu(x, 1)"), "y", "2x3", VALUES(0, 1, 2, 0, 0, 5));
    expect(counting_node(14, "2x2x2", "y = Trilu(x) upper=0"), "y", "2x2x2",
           VALUES(0, 0, 2, 3, 4, 0, 6, 7));
    expect(counting_node(14, "2x3", "y = Trilu(x, 9223372036854775807)"), "y", "2x3", ALL(0));
}

TEST_EACH(trilu_takes_many_small_matrices_or_large_ones, 4) {
    const size_t matrices = _i / 2 ? 3 : 1501, height = _i / 2 ? 50 : 3, width = _i / 2 ? 90 : 5;
    const size_t count = matrices * height * width;
    double *expected = test_alloc(count, sizeof(double));
    for (size_t i = 0; i < count; i++) {
        const size_t x = i % width, diagonal = i / width % height + 1;
        expected[i] = (_i % 2 ? x >= diagonal : x <= diagonal) ? (double)i : 0;
    }
    const char *shape = text("%zux%zux%zu", matrices, height, width);
    test_model *m = counting_node(14, shape, text("y = Trilu(x, 1) upper=%d", _i % 2));
    expect(m, "y", shape, NUMBERS(expected, count));
    expect_same_everywhere(m);
}

TEST(reverse_sequence_keeps_the_steps_after_a_length) {
    expect(counting_node(10, "3x2", "y = ReverseSequence(x, [2,0])"), "y", "3x2",
           VALUES(2, 1, 0, 3, 4, 5));
    expect(counting_node(10, "2x3", "y = ReverseSequence(x, [3,2]) batch_axis=0 time_axis=1"), "y",
           "2x3", VALUES(2, 1, 0, 4, 3, 5));
}

TEST(movement_follows_channels_last) {
    const char *shape = "2x16x6x10";
    expect_same_in_both_layouts(18, shape, "y = Concat(x, x) axis=1", 32);
    expect_same_in_both_layouts(18, shape, "y = Concat(x, x) axis=-1", 16);
    expect_same_in_both_layouts(18, shape, "y = Slice(x, [3,1], [12,9], [1,3], [1,2])", 9);
    expect_same_in_both_layouts(18, shape, "u, y = Split(x, [5,11]) axis=1", 11);
    expect_same_in_both_layouts(18, shape, "y = Pad(x, [0,1,2,3,0,2,0,1]) mode=reflect", 19);
    expect_same_in_both_layouts(18, shape, "y = CenterCropPad(x, [9,7]) axes=[2,3]", 16);
    expect_same_in_both_layouts(18, shape, "y = DepthToSpace(x) blocksize=2", 4);
    expect_same_in_both_layouts(18, shape, "y = DepthToSpace(x) blocksize=2 mode=CRD", 4);
    expect_same_in_both_layouts(18, shape, "y = SpaceToDepth(x) blocksize=2", 64);
}

static const char *const mistakes[][2] = {
    {"y = Transpose(x) perm=[0,1]", "perm has 2 axes"},
    {"y = Transpose(x) perm=[0,1,2,2]", "named twice"},
    {"y = Slice(x, [0], [1], [0], [0])", "a step is 0"},
    {"y = Slice(x, [0,0], [1])", "different lengths"},
    {"y = Concat(x, [1.0]) axis=0", "cannot join"},
    {"y, z = Split(x, [1,1]) axis=1", "do not add up to 3"},
    {"y = Expand(x, [5])", "cannot expand"},
    {"y = Tile(x, [1,1,1,-1])", "-1 times"},
    {"y = Pad(x, [1,1])", "2 pads for 4 axes"},
    {"y = Pad(x, [0,0,0,-9,0,0,0,0])", "cannot pad"},
    {"y = DepthToSpace(x) blocksize=2", "does not divide"},
    {"y = SpaceToDepth(x) blocksize=0", "blocksize"},
    {"y = ReverseSequence(x, [1,1,3])", "a length of 3"},
    {"y = ReverseSequence(x, [1,1,1]) batch_axis=0", "batch_axis"},
};

TEST_EACH(mistakes_are_named, MF_COUNT_OF(mistakes)) {
    expect_error(counting_node(18, "2x3x4x4", mistakes[_i][0]), mistakes[_i][1]);
}
