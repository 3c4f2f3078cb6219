/* Chooses a product's method. The choice follows from the device and the shapes, never from a
 * timing, so results repeat. MINFER_OPENCL_PRODUCTS overrides it, so that each method can be
 * measured.
 *
 *     grouped   convolutions whose groups are narrow
 *     clblast   large matrix products, on the devices where ours are not known to be faster
 *     tiled     the rest, on a device with local memory
 *     direct    the rest, on any other */
#include "backends/opencl/launches/launches.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* A group with fewer outputs would leave most of the smallest tile empty. */
    NARROW_GROUP = 16,
    /* From this many multiply-adds on, and with no side under this, a product is worth CLBlast's
     * copies of its operands and a pass of its own for the epilogue. */
    LARGE_PRODUCT = 1 << 26,
    LARGE_SIDE = 64,
    /* A slice of the depth must repay the pass that adds the slices up. */
    LEAST_SLICE_DEPTH = 64,
    LEAST_SPLIT_DEPTH = 256,
    /* The items that keep a compute unit busy. */
    ITEMS_PER_UNIT = 512,
    /* From this many rows on, the direct kernel gains more by reading panels than packing costs. */
    ROWS_TO_PACK = 32,
};

enum {
    NO_OPERAND = -1
};

/* A product, as the kernels take it. */
typedef struct job {
    mf_device_program *program;
    mf_command *command;
    const mf_backend_device *device;
    product_arguments arguments;
    size_t m, n, depth, matrices;
} job;

static matrix_strides strides_of(const mf_product *product, size_t operand) {
    return (matrix_strides){(int)product->strides[operand].row,
                            (int)product->strides[operand].column};
}

/* Matrices that lie one below the other, and meet one B, are one taller matrix. */
static void stack_matrices(mf_product *product) {
    if (product->batch.rank == 0 || !mf_cl_is_pointwise(product->window))
        return;
    const struct mf_loop *last = &product->batch.axes[product->batch.rank - 1];
    const size_t m = mf_cl_window_outputs(product->window);
    for (size_t i = 0; i < MF_LOOP_OPERANDS; i++)
        if ((size_t)last->strides[i] != (i == MF_PRODUCT_B ? 0 : m * product->strides[i].row))
            return;
    product->window[0].input = product->window[0].output *= last->count;
    product->batch.rank--;
}

static job describe(mf_device_program *program, mf_command *command) {
    const mf_product *product = &command->product;
    job made = {.program = program,
                .command = command,
                .device = program->queue->device,
                .m = mf_cl_window_outputs(product->window),
                .n = product->n,
                .matrices = mf_loops_count(&product->batch) * product->groups};
    made.arguments = (product_arguments){.batch = mf_cl_loops(&product->batch, product->batch.rank),
                                         .window = mf_cl_window(product->window),
                                         .out = strides_of(product, MF_COMMAND_OUT),
                                         .a = strides_of(product, MF_PRODUCT_A),
                                         .b = strides_of(product, MF_PRODUCT_B),
                                         .residual = strides_of(product, MF_PRODUCT_RESIDUAL),
                                         .m = (unsigned)made.m,
                                         .n = (unsigned)made.n,
                                         .k = mf_cl_divisor(product->k),
                                         .groups = mf_cl_divisor(product->groups),
                                         .alpha = product->alpha,
                                         .activation = mf_cl_activation(command->activation),
                                         .matrices = mf_cl_divisor(made.matrices),
                                         .slices = 1};
    made.depth = made.arguments.window.taps * product->k;
    return made;
}

/* How a kernel divides each matrix. */
typedef struct grid {
    size_t row_tiles, column_tiles, items_per_tile;
} grid;

/* `scratch` is the operand that lies in the scratch, or NO_OPERAND. */
static minfer_status add_kernel(job *at, mf_cl_variant variant, grid tiles, int scratch) {
    const size_t items =
        mf_times(at->matrices * tiles.row_tiles * tiles.column_tiles, tiles.items_per_tile);
    at->arguments.row_tiles = mf_cl_divisor(tiles.row_tiles);
    at->arguments.column_tiles = mf_cl_divisor(tiles.column_tiles);
    at->arguments.items = (unsigned)items;
    mf_cl_kernel_call call = {variant, items, MF_CL_ARGUMENTS(at->arguments)};
    if (scratch != NO_OPERAND)
        call.operands[scratch] = mf_cl_scratch(at->program, 0);
    return mf_cl_add_kernel(at->program, at->command, &call, NULL);
}

/* ---- Sums in scratch, and the pass that finishes them ---- */

static mf_device_address reserve_sums(const job *at) {
    const size_t rows = mf_times(at->matrices * at->m, at->arguments.slices);
    return mf_cl_scratch(at->program, mf_times(rows, mf_round_up(at->n, 4) * sizeof(float)));
}

static minfer_status add_finish(job *at) {
    const mf_cl_variant variant = {"finish_product", 4, at->device->group_size};
    return add_kernel(at, variant, (grid){at->m, mf_divide_up(at->n, 4), 1}, MF_PRODUCT_A);
}

/* ---- The methods ---- */

static minfer_status launch_grouped(job *at) {
    const size_t groups = at->command->product.groups;
    mf_cl_variant variant = mf_cl_usual_variant(at->program, "grouped_product");
    if (at->n > 1 && at->n % variant.width != 0)
        variant.width = 1;
    at->command->kernel = at->n == 1 && at->command->product.k == 1 ? "depthwise" : "grouped";
    at->arguments.group_outputs = mf_cl_divisor(at->n);
    at->arguments.groups = mf_cl_divisor(1);
    at->arguments.n = (unsigned)(at->n * groups);
    at->matrices /= groups;
    return add_kernel(at, variant, (grid){at->m, mf_divide_up(at->n * groups, variant.width), 1},
                      NO_OPERAND);
}

static minfer_status launch_clblast(job *at) {
    const mf_command *command = at->command;
    const mf_product *product = &command->product;
    bool is_plain = !command->operands[MF_COMMAND_OUT].halves &&
                    command->activation.kind == MF_UNARY_NONE && product->alpha == 1 &&
                    product->strides[MF_COMMAND_OUT].row == at->n &&
                    (product->batch.rank == 0 ||
                     (size_t)product->batch.axes[0].strides[MF_COMMAND_OUT] == at->m * at->n);
    for (size_t i = MF_PRODUCT_RESIDUAL; i < MF_COMMAND_OPERANDS; i++)
        is_plain &= !command->operands[i].buffer;
    at->command->kernel = "CLBlast";
    if (is_plain)
        return mf_cl_add_clblast(at->program, at->command, command->operands[MF_COMMAND_OUT],
                                 at->n);
    MF_TRY(mf_cl_add_clblast(at->program, at->command, reserve_sums(at), mf_round_up(at->n, 4)));
    return add_finish(at);
}

typedef struct tile {
    size_t side, depth, blocks; /* see kernels/tiled_product.cl */
    const char *name, *split_name;
} tile;

static size_t items_of(const tile *shape) {
    return shape->side * shape->side / (16 * shape->blocks * shape->blocks);
}

static size_t count_tiles(const job *at, const tile *shape) {
    return at->matrices * mf_divide_up(at->m, shape->side) * mf_divide_up(at->n, shape->side);
}

/* A larger tile loads less for each sum. It is taken while there are enough to fill the device, and
 * they do not cover much more than the smaller ones would. */
static const tile *choose_tile(const job *at) {
    static const tile tiles[] = {{32, 16, 1, "tiled 32", "tiled 32, split"},
                                 {64, 16, 1, "tiled 64", "tiled 64, split"},
                                 {128, 8, 2, "tiled 128", "tiled 128, split"}};
    const mf_backend_device *device = at->device;
    const tile *chosen = tiles;
    for (const tile *larger = tiles + 1; larger < tiles + MF_COUNT_OF(tiles); chosen = larger++)
        if (items_of(larger) > device->group_size ||
            count_tiles(at, larger) < device->compute_units ||
            3 * count_tiles(at, larger) > count_tiles(at, chosen))
            break;
    return chosen;
}

static minfer_status launch_tiled(job *at) {
    const tile *shape = choose_tile(at);
    const size_t items = items_of(shape);
    const size_t wanted = ITEMS_PER_UNIT * at->device->compute_units / items;
    const size_t most = at->depth < LEAST_SPLIT_DEPTH ? 1 : at->depth / LEAST_SLICE_DEPTH;
    const size_t parts = mf_max(mf_min(wanted / count_tiles(at, shape), most), 1);
    const size_t slice_depth = mf_round_up(mf_divide_up(at->depth, parts), shape->depth);
    const size_t slices = mf_divide_up(at->depth, slice_depth);
    at->arguments.slices = (unsigned)slices;
    at->arguments.slice_depth = (unsigned)slice_depth;
    at->command->kernel = slices > 1 ? shape->split_name : shape->name;

    mf_cl_variant variant = {"tiled_product", 4, items};
    snprintf(variant.options, sizeof variant.options,
             "-DTILE_M=%zu -DTILE_N=%zu -DTILE_K=%zu -DBLOCKS=%zu -DWINDOWED=%d", shape->side,
             shape->side, shape->depth, shape->blocks,
             !mf_cl_is_pointwise(at->command->product.window));
    const grid tiles = {mf_divide_up(at->m, shape->side), mf_divide_up(at->n, shape->side),
                        slices * items};
    if (slices == 1)
        return add_kernel(at, variant, tiles, NO_OPERAND);
    reserve_sums(at);
    MF_TRY(add_kernel(at, variant, tiles, MF_COMMAND_OUT));
    return add_finish(at);
}

/* A batch that meets one B, as that of a convolution does, shares its panels. */
static minfer_status add_packing(job *at, mf_cl_variant variant, size_t panels, size_t panel) {
    const mf_product *product = &at->command->product;
    job packing = *at;
    packing.matrices = product->groups;
    for (int axis = 0; axis < product->batch.rank; axis++)
        if (product->batch.axes[axis].strides[MF_PRODUCT_B] != 0)
            packing.matrices = at->matrices;
    at->arguments.matrices = mf_cl_divisor(packing.matrices);
    mf_cl_scratch(at->program,
                  mf_times(mf_times(packing.matrices * panels, at->depth), panel * sizeof(float)));
    return add_kernel(&packing, variant, (grid){at->depth, panels, 1}, MF_COMMAND_OUT);
}

static minfer_status launch_direct(job *at) {
    /* A CPU has registers for a larger tile. In a larger group its compiler would interleave the
     * items, and keep their sums in memory. */
    const bool is_cpu = mf_cl_is_cpu(at->device), packs = at->m >= ROWS_TO_PACK;
    const size_t rows = is_cpu ? 6 : 4, vectors = is_cpu ? 2 : 1;
    mf_cl_variant variant = mf_cl_usual_variant(at->program, "pack_panels");
    const size_t panel = vectors * variant.width, panels = mf_divide_up(at->n, panel);
    snprintf(variant.options, sizeof variant.options, "-DROWS=%zu -DVECTORS=%zu -DPACKED=%d", rows,
             vectors, packs);
    at->command->kernel = "direct";
    if (packs)
        MF_TRY(add_packing(at, variant, panels, panel));
    variant.name = "direct_product";
    variant.group = is_cpu ? 1 : mf_min(variant.group, 64);
    return add_kernel(at, variant, (grid){mf_divide_up(at->m, rows), panels, 1},
                      packs ? MF_PRODUCT_B : NO_OPERAND);
}

/* docs/performance.md has the measurements. */
static bool ours_are_faster(const mf_backend_device *device) {
    return mf_cl_is_cpu(device) && strstr(device->platform, "Portable Computing");
}

static bool is_large(const job *at) {
    return mf_min(mf_min(at->m, at->n), at->depth) >= LARGE_SIDE &&
           mf_times(at->matrices * at->m * at->n, at->depth) >= LARGE_PRODUCT;
}

minfer_status mf_cl_launch_product(mf_device_program *program, mf_command *command) {
    stack_matrices(&command->product);
    job at = describe(program, command);
    const mf_backend_device *device = at.device;
    bool tiled = device->has_local_memory, clblast = is_large(&at) && !ours_are_faster(at.device);
    const char *method = getenv("MINFER_OPENCL_PRODUCTS");
    if (method && *method) {
        clblast = strcmp(method, "clblast") == 0;
        tiled = clblast ? tiled : strcmp(method, "tiled") == 0;
        if (!clblast && !tiled && strcmp(method, "direct") != 0)
            return MF_MISUSE("MINFER_OPENCL_PRODUCTS is '%.80s', and not tiled, direct or clblast",
                             method);
    }
    if (command->product.groups > 1 && at.n < NARROW_GROUP)
        return launch_grouped(&at);
    if (clblast && mf_cl_suits_clblast(command))
        return launch_clblast(&at);
    return tiled && device->group_size >= 64 ? launch_tiled(&at) : launch_direct(&at);
}
