/* Cuts a strided copy into tiles that suit the kernels and the caches, and deals them out. */
#include "ops/engines/strided.h"

#include "backends/typed.h"

#include <string.h>

enum {
    /* A tile's input and output fit in L1 together, and are worth a kernel call. */
    TILE_BYTES = 16384,
    /* The side of a transposed tile, in units, and the multiple that keeps its squares whole. */
    TILE_SIDE = 64,
    TILE_GRAIN = 16,
    /* An innermost loop of fewer steps costs more to start than to run. */
    SHORT_AXIS = 8,
    /* From this length on, a fill is worth some calls of memcpy. */
    DOUBLED_BYTES = 512,
    /* Beyond this length, memcpy takes x86's string instruction. A Zen 3 runs that up to ten times
     * slower if the output lies a few bytes further into its page than the input does. */
    SAFE_PIECE = 2048,
    PAGE = 4096,
    CLOSE_BEHIND = 32,
};

void mf_strided_begin(mf_strided *copy, size_t element_size) {
    copy->element = element_size;
    copy->start = 0;
    copy->rank = 0;
}

void mf_strided_axis(mf_strided *copy, size_t count, ptrdiff_t in_stride, ptrdiff_t out_stride) {
    if (count == 0)
        copy->element = 0;
    if (count <= 1)
        return;
    const ptrdiff_t size = (ptrdiff_t)copy->element, steps = (ptrdiff_t)count;
    mf_copy_axis axis = {count, in_stride * size, out_stride * size};
    if (copy->rank > 0) {
        const mf_copy_axis *last = &copy->axes[copy->rank - 1];
        if (last->in == axis.in * steps && last->out == axis.out * steps) {
            axis.count *= last->count;
            copy->rank--;
        }
    }
    copy->axes[copy->rank++] = axis;
}

void mf_dense_strides(int rank, const int64_t *dims, ptrdiff_t *strides) {
    size_t stride = 1;
    for (int axis = rank - 1; axis >= 0; axis--) {
        strides[axis] = (ptrdiff_t)stride;
        stride *= (size_t)dims[axis];
    }
}

void mf_strided_dense(mf_strided *copy, size_t element_size, int rank, const int64_t *dims,
                      const ptrdiff_t *in_strides) {
    ptrdiff_t out_strides[MF_STRIDED_AXES];
    mf_dense_strides(rank, dims, out_strides);
    mf_strided_begin(copy, element_size);
    for (int axis = 0; axis < rank; axis++)
        mf_strided_axis(copy, (size_t)dims[axis], in_strides[axis], out_strides[axis]);
}

void mf_strided_permute(mf_strided *copy, size_t element_size, int rank, const int64_t *dims,
                        const int64_t *perm) {
    ptrdiff_t strides[MF_STRIDED_AXES], moved_strides[MF_STRIDED_AXES];
    int64_t moved_dims[MF_STRIDED_AXES];
    mf_dense_strides(rank, dims, strides);
    for (int axis = 0; axis < rank; axis++) {
        moved_dims[axis] = dims[perm[axis]];
        moved_strides[axis] = strides[perm[axis]];
    }
    mf_strided_dense(copy, element_size, rank, moved_dims, moved_strides);
}

void mf_transpose_matrices(const mf_kernels *kernels, size_t element_size, const int64_t dims[3],
                           const void *in, void *out, const mf_worker *worker) {
    mf_strided copy;
    mf_strided_permute(&copy, element_size, 3, dims, (const int64_t[]){0, 2, 1});
    mf_strided_run(&copy, kernels, in, out, worker);
}

void mf_copy_bytes(const void *in, void *out, size_t bytes, const mf_worker *worker) {
    const mf_range part = mf_share_by(worker, bytes, MF_CACHE_LINE);
    if (part.begin < part.end)
        memcpy((char *)out + part.begin, (const char *)in + part.begin, part.end - part.begin);
}

/* The kernel fills with vectors only for units of one, two or four bytes. */
static bool should_double(size_t unit, size_t count) {
    return count * unit >= DOUBLED_BYTES && 4 % unit != 0;
}

/* Fills each row with copies of a unit: some one by one, and the rest by doubling those. */
static void repeat_units(const mf_kernels *kernels, const char *in, char *out, size_t unit,
                         const mf_copy_axis *rows, size_t count) {
    const size_t first = mf_min(mf_divide_up(DOUBLED_BYTES / 4, unit), count), bytes = count * unit;
    kernels->movement.copy(in, out, unit, rows, &(mf_copy_axis){first, 0, (ptrdiff_t)unit});
    for (ptrdiff_t row = 0; row < (ptrdiff_t)rows->count; row++)
        for (size_t done = first * unit; done < bytes; done *= 2)
            memcpy(out + row * rows->out + done, out + row * rows->out, mf_min(done, bytes - done));
}

void mf_fill(const mf_kernels *kernels, const void *value, size_t element_size, void *out,
             size_t count, const mf_worker *worker) {
    const mf_range part = mf_share_by(worker, count, MF_CACHE_LINE);
    const mf_copy_axis once = {1, 0, 0}, run = {part.end - part.begin, 0, (ptrdiff_t)element_size};
    if (run.count == 0)
        return;
    char *start = (char *)out + part.begin * element_size;
    if (should_double(element_size, run.count))
        repeat_units(kernels, value, start, element_size, &once, run.count);
    else
        kernels->movement.copy(value, start, element_size, &once, &run);
}

/* A copy as the kernels see it: outer axes, then rows and columns of contiguous units. */
enum {
    ROWS,
    COLUMNS,
    BYTES,
    TILED_AXES
};

typedef struct tiling {
    int outer_rank;
    mf_copy_axis outer[MF_STRIDED_AXES];
    mf_copy_axis inner[TILED_AXES];
    size_t tile[TILED_AXES];
    bool transposes; /* rows are contiguous in the input, and columns in the output */
} tiling;

static mf_copy_axis take_axis(tiling *t, int index) {
    if (index < 0)
        return (mf_copy_axis){1, 0, 0};
    const mf_copy_axis taken = t->outer[index];
    t->outer_rank--;
    for (int axis = index; axis < t->outer_rank; axis++)
        t->outer[axis] = t->outer[axis + 1];
    return taken;
}

static void choose_axes(const mf_strided *copy, tiling *t) {
    t->outer_rank = copy->rank;
    memcpy(t->outer, copy->axes, (size_t)copy->rank * sizeof(mf_copy_axis));
    ptrdiff_t unit = (ptrdiff_t)copy->element;
    mf_copy_axis columns = take_axis(t, t->outer_rank - 1);
    if (columns.in == unit && columns.out == unit) {
        unit *= (ptrdiff_t)columns.count;
        columns = take_axis(t, t->outer_rank - 1);
    }
    int along_input = t->outer_rank - 1;
    while (along_input >= 0 && t->outer[along_input].in != unit)
        along_input--;
    const bool fills = columns.in == 0 && columns.count >= SHORT_AXIS;
    t->transposes = along_input >= 0 && unit < MF_CACHE_LINE && columns.out == unit &&
                    columns.in >= 0 && !fills;
    t->inner[ROWS] = take_axis(t, t->transposes ? along_input : t->outer_rank - 1);
    t->inner[COLUMNS] = columns;
    t->inner[BYTES] = (mf_copy_axis){(size_t)unit, 1, 1};
}

static void choose_tile(tiling *t) {
    t->tile[BYTES] = mf_min(t->inner[BYTES].count, TILE_BYTES);
    const size_t units = TILE_BYTES / t->tile[BYTES];
    size_t columns = units, grain = 1;
    if (t->transposes) {
        grain = TILE_GRAIN;
        columns = mf_round_up(units / mf_min(t->inner[ROWS].count, TILE_SIDE), grain);
    }
    t->tile[COLUMNS] = mf_max(mf_min(t->inner[COLUMNS].count, columns), 1);
    t->tile[ROWS] = mf_round_up(units / t->tile[COLUMNS], grain);
}

static void copy_run(const mf_kernels *kernels, const char *in, char *out, size_t bytes) {
    const size_t lead = ((uintptr_t)out - (uintptr_t)in) % PAGE;
    const size_t piece = lead > 0 && lead < CLOSE_BEHIND ? SAFE_PIECE : bytes;
    const mf_copy_axis once = {1, 0, 0};
    for (size_t at = 0; at < bytes; at += piece)
        kernels->movement.copy(in + at, out + at, mf_min(bytes - at, piece), &once, &once);
}

static void copy_tile(const tiling *t, const mf_kernels *kernels, const char *in, char *out,
                      const size_t *position) {
    mf_copy_axis part[TILED_AXES];
    for (int axis = 0; axis < TILED_AXES; axis++) {
        part[axis] = t->inner[axis];
        part[axis].count = mf_min(t->tile[axis], part[axis].count - position[axis] * t->tile[axis]);
    }
    const mf_copy_axis *rows = &part[ROWS], *columns = &part[COLUMNS];
    const size_t unit = part[BYTES].count;
    const ptrdiff_t size = (ptrdiff_t)unit;
    if (t->transposes && unit <= 8 && columns->in % size == 0 && rows->out % size == 0 &&
        MF_TYPED(kernels, transpose, unit, in, (size_t)(columns->in / size), out,
                 (size_t)(rows->out / size), columns->count, rows->count))
        return;
    if (rows->count == 1 && columns->count == 1)
        copy_run(kernels, in, out, unit);
    else if (columns->in == 0 && columns->out == size && should_double(unit, columns->count))
        repeat_units(kernels, in, out, unit, rows, columns->count);
    else if (t->transposes && unit == 4 && (columns->in | rows->out) % 4 == 0)
        kernels->movement.transpose32(in, (size_t)columns->in / 4, out, (size_t)rows->out / 4,
                                      columns->count, rows->count);
    else if (columns->count < SHORT_AXIS && rows->count > columns->count &&
             (unit < MF_CACHE_LINE || columns->count == 1))
        kernels->movement.copy(in, out, unit, columns, rows);
    else
        kernels->movement.copy(in, out, unit, rows, columns);
}

void mf_strided_run(const mf_strided *copy, const mf_kernels *kernels, const void *in, void *out,
                    const mf_worker *worker) {
    if (copy->element == 0)
        return;
    tiling t;
    choose_axes(copy, &t);
    choose_tile(&t);

    /* The loops over tiles: the outer axes, then the tiled ones in steps of a tile. */
    const int rank = t.outer_rank + TILED_AXES;
    mf_copy_axis loops[MF_STRIDED_AXES + TILED_AXES];
    size_t tiles = 1;
    for (int axis = 0; axis < rank; axis++) {
        const int tiled = axis - t.outer_rank;
        const mf_copy_axis whole = tiled < 0 ? t.outer[axis] : t.inner[tiled];
        const size_t step = tiled < 0 ? 1 : mf_max(mf_min(t.tile[tiled], whole.count), 1);
        loops[axis] = (mf_copy_axis){mf_divide_up(whole.count, step), whole.in * (ptrdiff_t)step,
                                     whole.out * (ptrdiff_t)step};
        tiles *= loops[axis].count;
    }

    const mf_range part = mf_share(worker, tiles);
    size_t position[MF_STRIDED_AXES + TILED_AXES];
    ptrdiff_t from = (ptrdiff_t)copy->start, to = 0;
    size_t rest = part.begin;
    for (int axis = rank; axis-- > 0;) {
        position[axis] = rest % loops[axis].count;
        rest /= loops[axis].count;
        from += (ptrdiff_t)position[axis] * loops[axis].in;
        to += (ptrdiff_t)position[axis] * loops[axis].out;
    }
    for (size_t tile = part.begin; tile < part.end; tile++) {
        copy_tile(&t, kernels, (const char *)in + from, (char *)out + to, position + t.outer_rank);
        for (int axis = rank - 1; axis >= 0; axis--) {
            const bool wraps = ++position[axis] == loops[axis].count;
            const ptrdiff_t steps = wraps ? 1 - (ptrdiff_t)position[axis] : 1;
            from += steps * loops[axis].in;
            to += steps * loops[axis].out;
            if (!wraps)
                break;
            position[axis] = 0;
        }
    }
}

minfer_status mf_plan_strided(mf_step *step) {
    const mf_strided *copy = step->plan;
    const bool one_run =
        copy->rank == 0 || (copy->rank == 1 && copy->axes[0].in == copy->axes[0].out);
    step->view = one_run && copy->element > 0;
    step->view_offset = step->view ? copy->start : 0;
    return MINFER_OK;
}

minfer_status mf_run_strided(const mf_step *step, mf_worker *worker) {
    mf_strided_run(step->plan, step->kernels, step->in[0]->data, step->out[0]->data, worker);
    return MINFER_OK;
}
