/* RandomUniform, RandomNormal, their Like forms, Bernoulli and Multinomial. */
#include "ops/engines/blocks.h"
#include "ops/generate/generator.h"
#include "ops/registry.h"

#include <math.h>

typedef enum distribution {
    UNIFORM,
    NORMAL,
    BERNOULLI,
    MULTINOMIAL,
} distribution;

typedef struct random_params {
    mf_seed seed;
    distribution kind;
    minfer_dtype dtype; /* undefined for input 0's */
    double offset, scale;
    mf_ints shape;
    int64_t samples;
} random_params;

static minfer_status parse(mf_parser *parser, void *params) {
    const mf_op *op = parser->operation->op;
    random_params *random = params;
    random->seed = mf_attribute_seed(parser);
    random->kind = *(const distribution *)op->variant;
    minfer_dtype usual = random->kind == MULTINOMIAL ? MINFER_INT32 : MINFER_UNDEFINED;
    if (op->inputs.most == 0) {
        mf_need_attribute(parser, "shape");
        random->shape = mf_attribute_ints(parser, "shape");
        usual = MINFER_FLOAT32;
    }
    random->dtype =
        mf_has_attribute(parser, "dtype") ? mf_attribute_dtype(parser, "dtype", usual) : usual;
    const bool normal = random->kind == NORMAL;
    random->offset = mf_attribute_float(parser, normal ? "mean" : "low", 0);
    random->scale = normal ? mf_attribute_float(parser, "scale", 1)
                           : mf_attribute_float(parser, "high", 1) - random->offset;
    random->samples = mf_attribute_int(parser, "sample_size", 1);
    return mf_check_result_rank(random->shape.count);
}

static minfer_status types(const mf_step *step) {
    static const mf_dtypes allowed[] = {[UNIFORM] = MF_FLOATS,
                                        [NORMAL] = MF_FLOATS,
                                        [BERNOULLI] = MF_NUMBERS | MF_TYPE(BOOL),
                                        [MULTINOMIAL] = MF_INDICES};
    const random_params *random = step->params;
    mf_tensor *out = step->out[0];
    if (random->dtype != MINFER_UNDEFINED)
        out->dtype = random->dtype;
    MF_REQUIRE(mf_dtype_in(out->dtype, allowed[random->kind]), "the output cannot be %s",
               minfer_dtype_name(out->dtype));
    return MINFER_OK;
}

static minfer_status infer_given(mf_step *step) {
    const mf_ints shape = ((const random_params *)step->params)->shape;
    step->out[0]->rank = (int)shape.count;
    for (size_t i = 0; i < shape.count; i++)
        step->out[0]->dims[i] = shape.values[i];
    return MINFER_OK;
}

static minfer_status run(const mf_step *step, mf_worker *worker) {
    (void)worker;
    const random_params *random = step->params;
    const mf_tensor *out = step->out[0];
    const size_t total = mf_count(out);
    const double offset = random->offset, scale = random->scale;
    double values[MF_BLOCK] = {0}, chances[MF_BLOCK] = {0};
    for (size_t at = 0; at < total; at += MF_BLOCK) {
        const size_t count = mf_min(total - at, MF_BLOCK);
        if (random->kind == NORMAL)
            mf_draw_normals(step->kernels, step->plan, values, count);
        else
            mf_draw_uniforms(step->plan, values, count);
        /* The loops cover the whole block, since the compiler vectorises those of a fixed length.
         */
        if (random->kind == BERNOULLI) {
            mf_cast(step->kernels, step->in[0]->dtype, mf_element(step->in[0], at), MINFER_FLOAT64,
                    chances, count);
            for (size_t i = 0; i < MF_BLOCK; i++)
                values[i] = values[i] < chances[i] ? 1 : 0;
        } else {
            for (size_t i = 0; i < MF_BLOCK; i++)
                values[i] = offset + scale * values[i];
        }
        mf_cast(step->kernels, MINFER_FLOAT64, values, out->dtype, mf_element(out, at), count);
    }
    return MINFER_OK;
}

/* ---- Multinomial: each row holds the logarithms of its classes' weights ---- */

static minfer_status infer_samples(mf_step *step) {
    MF_TRY(mf_check_rank(step, 0, 2, 2));
    MF_REQUIRE(step->in[0]->dims[1] > 0, "there is no class to draw");
    mf_copy_shape(step->out[0], step->in[0]);
    step->out[0]->dims[1] = ((const random_params *)step->params)->samples;
    return MINFER_OK;
}

static minfer_status plan_samples(mf_step *step) {
    step->worker_bytes = mf_times((size_t)step->in[0]->dims[1], sizeof(double));
    return mf_plan_generator(step);
}

static void sum_weights(const mf_kernels *kernels, double *values, size_t count) {
    double largest = -INFINITY, sum = 0;
    for (size_t i = 0; i < count; i++)
        largest = values[i] > largest ? values[i] : largest;
    for (size_t i = 0; i < count; i++)
        values[i] = values[i] == largest ? 0 : values[i] - largest;
    mf_map_doubles(kernels, MF_UNARY_EXP, exp, values, count);
    for (size_t i = 0; i < count; i++) {
        sum += values[i];
        values[i] = sum;
    }
}

static int64_t first_above(const double *sums, size_t count, double threshold) {
    size_t low = 0, high = count - 1;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (sums[middle] > threshold)
            high = middle;
        else
            low = middle + 1;
    }
    return (int64_t)low;
}

static minfer_status run_samples(const mf_step *step, mf_worker *worker) {
    const mf_tensor *in = step->in[0], *out = step->out[0];
    const size_t classes = (size_t)in->dims[1], samples = (size_t)out->dims[1];
    double *sums = worker->scratch;
    for (size_t row = 0; row < (size_t)in->dims[0]; row++) {
        mf_cast(step->kernels, in->dtype, mf_element(in, row * classes), MINFER_FLOAT64, sums,
                classes);
        sum_weights(step->kernels, sums, classes);
        for (size_t i = 0; i < samples; i++) {
            double drawn;
            mf_draw_uniforms(step->plan, &drawn, 1);
            const int64_t class = first_above(sums, classes, drawn * sums[classes - 1]);
            mf_convert(MINFER_INT64, &class, out->dtype, mf_element(out, row * samples + i), 1);
        }
    }
    return MINFER_OK;
}

#define RANDOM(name_, since_, kind)                                                                \
    .name = (name_), .since = (since_), .outputs = {1, 1}, .params_size = sizeof(random_params),   \
    .plan_size = sizeof(mf_generator), .variant = &(const distribution){kind}, .parse = parse,     \
    .types = types
#define OF_SHAPE .flags = MF_OP_RANDOM, .infer = infer_given, .plan = mf_plan_generator, .run = run
#define LIKE(types_)                                                                               \
    .inputs = {1, 1}, .accepts = (types_), .flags = MF_OP_RANDOM | MF_OP_KEEPS_SHAPE,              \
    .plan = mf_plan_generator, .run = run

const mf_op mf_op_random_uniform = {RANDOM("RandomUniform", 1, UNIFORM), OF_SHAPE};
const mf_op mf_op_random_normal = {RANDOM("RandomNormal", 1, NORMAL), OF_SHAPE};
const mf_op mf_op_random_uniform_like = {RANDOM("RandomUniformLike", 1, UNIFORM),
                                         LIKE(MF_ANY_TYPE)};
const mf_op mf_op_random_normal_like = {RANDOM("RandomNormalLike", 1, NORMAL), LIKE(MF_ANY_TYPE)};
const mf_op mf_op_bernoulli = {RANDOM("Bernoulli", 15, BERNOULLI), LIKE(MF_FLOATS)};

const mf_op mf_op_multinomial = {
    RANDOM("Multinomial", 7, MULTINOMIAL),
    .inputs = {1, 1},
    .accepts = MF_FLOATS,
    .infer = infer_samples,
    .plan = plan_samples,
    .run = run_samples,
};
