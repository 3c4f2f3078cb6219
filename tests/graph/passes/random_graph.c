/* Strings motifs together into a random graph. */
#include "tests/graph/passes/random_graph.h"

#include <stdarg.h>
#include <stdio.h>

int count_of(shape s) {
    int count = 1;
    for (int axis = 0; axis < s.rank; axis++)
        count *= s.dims[axis];
    return count;
}

const char *dims_text(shape s, const char *separator) {
    const char *joined = "";
    for (int axis = 0; axis < s.rank; axis++)
        joined = text("%s%s%d", joined, axis > 0 ? separator : "", s.dims[axis]);
    return joined;
}

static void list(generator *g, const char *line) {
    g->listing = text("%s%s; ", g->listing, line);
}

const char *emit(generator *g, const char *format, ...) {
    char call[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(call, sizeof call, format, arguments);
    va_end(arguments);
    const char *name = text("v%d", g->names++);
    node(g->model, "%s = %s", name, call);
    const bool shown = one_in(25);
    if (shown)
        output(g->model, name);
    list(g, text("%s%s = %s", shown ? "out " : "", name, call));
    return name;
}

const char *commute(generator *g, const char *op, const char *a, const char *b) {
    return one_in(2) ? emit(g, "%s(%s, %s)", op, a, b) : emit(g, "%s(%s, %s)", op, b, a);
}

const char *constant(generator *g, shape s, double low, double high) {
    const char *name = text("w%d_%s", g->names++, dims_text(s, "x"));
    weight(g->model, name, MINFER_FLOAT32, dims_text(s, "x"), RANDOM_IN(low, high));
    return name;
}

tensor reshape(generator *g, tensor x, shape to) {
    const bool computed = one_in(2);
    const int open = pick(0, 2 * to.rank);
    const char *parts = "";
    for (int axis = 0; axis < to.rank; axis++) {
        const int source = one_in(3) ? pick(0, x.shape.rank - 1) : axis;
        const bool copies = source < x.shape.rank && x.shape.dims[source] == to.dims[axis];
        const int size = axis == open                            ? -1
                         : copies && source == axis && one_in(2) ? 0
                                                                 : to.dims[axis];
        const char *part = text(computed ? "[%d]" : "%d", size);
        if (computed && copies && size > 0)
            part = emit(g, "Gather(%s, [%d])", emit(g, "Shape(%s)", x.name), source);
        parts = text("%s%s%s", parts, axis > 0 ? "," : "", part);
    }
    const char *target = computed ? emit(g, "Concat(%s) axis=0", parts) : text("[%s]", parts);
    return (tensor){emit(g, "Reshape(%s, %s)", x.name, target), to};
}

tensor permute(generator *g, tensor x, shape perm) {
    tensor y = {emit(g, "Transpose(%s) perm=[%s]", x.name, dims_text(perm, ",")), x.shape};
    for (int axis = 0; axis < perm.rank; axis++)
        y.shape.dims[axis] = x.shape.dims[perm.dims[axis]];
    return y;
}

/* Sizes repeat often, so that a pass that mixes up two axes still finds its pattern. */
static tensor make_input(generator *g) {
    const int side = pick(1, 6), rank = one_in(4) ? pick(2, 3) : 4;
    const bool dynamic = one_in(2);
    shape s = {rank, {pick(1, 2)}};
    const char *declared = "";
    for (int axis = 0; axis < rank; axis++) {
        if (axis > 0)
            s.dims[axis] = one_in(2) ? side : 2 * pick(1, 4);
        const bool open = dynamic && (axis == 1 ? one_in(5) : !one_in(4));
        declared =
            text("%s%s%s", declared, axis > 0 ? "x" : "", open ? "?" : text("%d", s.dims[axis]));
    }
    declared = dynamic && one_in(10) ? "*" : declared;
    input(g->model, "x", MINFER_FLOAT32, declared);
    list(g, text("x %s as %s", dims_text(s, "x"), declared));
    return (tensor){"x", s};
}

static tensor any_motif(generator *g, tensor x) {
    static motif *const motifs[] = {
        convolve,
        convolve,
        convolve,
        convolve,
        convolve_transposed,
        normalise_batch,
        use_constant,
        use_constant,
        activate,
        activate,
        add_earlier,
        add_earlier,
        pool,
        excite,
        shuffle,
        focus,
        upsample,
        normalise_groups,
        join,
        cut,
        regroup,
        reduce,
        cut,
        transpose,
        transpose,
        normalise,
        normalise_batch,
        multiply,
        multiply,
        attend,
        attend,
    };
    return motifs[pick(0, MF_COUNT_OF(motifs) - 1)](g, x);
}

static tensor quantized_motif(generator *g, tensor x) {
    static motif *const motifs[] = {
        convolve_codes, convolve_codes,   convolve_codes, multiply_codes, map_codes,
        map_codes,      slide_over_codes, add_earlier,    add_earlier,    join,
        shuffle,        transpose,        regroup};
    const tensor y = motifs[pick(0, MF_COUNT_OF(motifs) - 1)](g, x);
    return one_in(4) ? y : round_to_codes(g, y);
}

const char *random_graph(test_model *model, uint64_t seed, bool quantized) {
    enum {
        LARGEST = 3000
    };
    random_seed(seed);
    generator g = {.model = model, .listing = ""};
    tensor x = make_input(&g);
    x = g.made[g.made_count++] = quantized ? round_to_codes(&g, x) : x;
    for (const int length = pick(2, MOST_MOTIFS); g.made_count <= length;) {
        const tensor y = quantized ? quantized_motif(&g, x) : any_motif(&g, x);
        if (y.name == x.name)
            continue;
        x = g.made[g.made_count++] = y;
        if (count_of(x.shape) > LARGEST)
            break;
    }
    node(model, "y = Identity(%s)", x.name);
    output(model, "y");
    feed(model, "x", dims_text(g.made[0].shape, "x"), RANDOM_IN(-2, 2));
    return g.listing;
}
