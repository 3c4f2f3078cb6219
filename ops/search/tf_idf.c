/* TfIdfVectorizer: counts the n-grams of a vocabulary in each row of integers or strings. Each
 * token is first looked up in the pool, and then goes by its position there. */
#include "ops/engines/dictionary.h"
#include "ops/registry.h"

#include <string.h>

/* One level of a trie: the first n tokens of each gram that has so many. */
typedef struct level {
    mf_dictionary prefixes; /* of the edges that lead to them */
    size_t *columns;        /* of the output, for a prefix that is a whole gram; or MF_ABSENT */
} level;

typedef enum weighing {
    TF,
    IDF,
    TFIDF
} weighing;

typedef struct tf_idf_params {
    mf_dictionary pool;
    level *levels;
    size_t columns;
    size_t shortest, longest, most_skipped;
    weighing mode;
    mf_floats weights; /* by column, as exporters write them */
} tf_idf_params;

/* From a prefix, by its position in the level above, along a token. */
static int64_t edge(size_t prefix, size_t token) {
    return (int64_t)((uint64_t)prefix << 32 | token);
}

typedef struct gram {
    size_t start, length; /* in the pool */
    size_t prefix;        /* its position in the last level that was made */
} gram;

/* Of grams that have at least `length` tokens, with the shortest first. */
static minfer_status add_level(tf_idf_params *params, size_t length, gram *grams,
                               const int64_t *columns, size_t count, mf_pool *pool) {
    level *added = &params->levels[length - 1];
    int64_t *edges = MF_POOL_NEW(pool, int64_t, count);
    added->columns = MF_POOL_NEW(pool, size_t, count);
    if (!edges || !added->columns)
        return MF_NO_MEMORY();
    for (size_t i = 0; i < count; i++) {
        edges[i] = edge(grams[i].prefix, mf_find_element(&params->pool, &params->pool.keys,
                                                         grams[i].start + length - 1));
        added->columns[i] = MF_ABSENT;
    }
    const mf_tensor keys = mf_list_tensor(MINFER_INT64, edges, count);
    MF_TRY(mf_make_dictionary(keys, pool, &added->prefixes));
    for (size_t i = 0; i < count; i++) {
        grams[i].prefix = mf_find_element(&added->prefixes, &keys, i);
        if (grams[i].length == length)
            added->columns[grams[i].prefix] = (size_t)columns[i];
    }
    return MINFER_OK;
}

/* The pool holds the grams of one token, then those of two, and so on; `starts` says where. */
static minfer_status read_vocabulary(mf_parser *parser, tf_idf_params *params) {
    const mf_tensor pool = mf_attribute_list(parser, MF_CHOICES("pool_strings", "pool_int64s"));
    const mf_ints starts = mf_attribute_ints(parser, "ngram_counts");
    const mf_ints columns = mf_attribute_ints(parser, "ngram_indexes");
    MF_TRY(mf_make_dictionary(pool, parser->pool, &params->pool));
    params->longest = mf_min(params->longest, starts.count);
    params->levels = MF_POOL_NEW(parser->pool, level, params->longest);
    gram *grams = MF_POOL_NEW(parser->pool, gram, columns.count);
    if (!params->levels || !grams)
        return MF_NO_MEMORY();
    size_t count = 0;
    for (size_t length = 1; length <= starts.count; length++) {
        const size_t begin = mf_narrow(starts.values[length - 1]);
        const size_t end =
            length < starts.count ? mf_narrow(starts.values[length]) : mf_count(&pool);
        MF_REQUIRE(begin <= end && end <= mf_count(&pool) && (end - begin) % length == 0,
                   "ngram_counts does not divide the pool into whole grams");
        for (size_t at = begin; at < end; at += length) {
            MF_REQUIRE(count < columns.count, "ngram_indexes is too short");
            const size_t column = mf_narrow(columns.values[count]);
            MF_REQUIRE(column < MF_MAX_BYTES, "ngram_indexes cannot hold %" PRId64,
                       columns.values[count]);
            grams[count++] = (gram){at, length};
            params->columns = mf_max(params->columns, column + 1);
        }
    }
    for (size_t length = 1, first = 0; length <= params->longest; length++) {
        while (first < count && grams[first].length < length)
            first++;
        MF_TRY(add_level(params, length, grams + first,
                         first < count ? columns.values + first : NULL, count - first,
                         parser->pool));
    }
    return MINFER_OK;
}

static minfer_status parse(mf_parser *parser, void *data) {
    const int64_t shortest = mf_attribute_int(parser, "min_gram_length", 1);
    const int64_t longest = mf_attribute_int(parser, "max_gram_length", 1);
    const int64_t skipped = mf_attribute_int(parser, "max_skip_count", 0);
    MF_REQUIRE(shortest >= 1 && longest >= shortest && skipped >= 0,
               "there are no grams of %" PRId64 " to %" PRId64 " tokens that skip %" PRId64,
               shortest, longest, skipped);
    tf_idf_params *params = data;
    *params = (tf_idf_params){
        .shortest = mf_narrow(shortest),
        .longest = mf_narrow(longest),
        .most_skipped = mf_narrow(skipped),
        .mode = (weighing)mf_attribute_choice(parser, "mode", MF_CHOICES("TF", "IDF", "TFIDF")),
        .weights = mf_attribute_floats(parser, "weights"),
    };
    MF_TRY(read_vocabulary(parser, params));
    MF_REQUIRE(params->weights.count == 0 || params->weights.count >= params->columns,
               "there are %zu weights for %zu columns", params->weights.count, params->columns);
    return MINFER_OK;
}

static minfer_status types(const mf_step *step) {
    const minfer_dtype pool = ((const tf_idf_params *)step->params)->pool.keys.dtype;
    step->out[0]->dtype = MINFER_FLOAT32;
    return mf_check_type(step, 0, pool == MINFER_STRING ? MF_TYPE(STRING) : MF_INDICES);
}

static minfer_status infer(mf_step *step) {
    const tf_idf_params *params = step->params;
    MF_TRY(mf_check_rank(step, 0, 1, 2));
    mf_copy_shape(step->out[0], step->in[0]);
    step->out[0]->dims[step->in[0]->rank - 1] = (int64_t)params->columns;
    step->worker_bytes = mf_times((size_t)step->in[0]->dims[step->in[0]->rank - 1], sizeof(size_t));
    return MINFER_OK;
}

/* Counts the grams whose tokens are `stride` apart. Those of one token have only one stride. */
static void count_grams(const tf_idf_params *params, const size_t *tokens, size_t count,
                        size_t stride, float *counts) {
    const size_t shortest = mf_max(params->shortest, stride > 1 ? 2 : 1);
    int64_t key;
    const mf_tensor sought = {.dtype = MINFER_INT64, .data = &key};
    for (size_t start = 0; start < count; start++) {
        for (size_t length = 1, at = start, prefix = 0;
             length <= params->longest && at < count && tokens[at] != MF_ABSENT;
             length++, at += stride) {
            const level *reached = &params->levels[length - 1];
            key = edge(prefix, tokens[at]);
            prefix = mf_find_element(&reached->prefixes, &sought, 0);
            if (prefix == MF_ABSENT)
                break;
            if (length >= shortest && reached->columns[prefix] != MF_ABSENT)
                counts[reached->columns[prefix]]++;
        }
    }
}

static minfer_status run(const mf_step *step, mf_worker *worker) {
    const tf_idf_params *params = step->params;
    const mf_tensor *in = step->in[0];
    const size_t length = (size_t)in->dims[in->rank - 1];
    const mf_range rows = mf_share(worker, mf_span(in, 0, in->rank - 1));
    for (size_t row = rows.begin; row < rows.end; row++) {
        float *counts = (float *)step->out[0]->data + row * params->columns;
        size_t *tokens = worker->scratch;
        mf_find_elements(&params->pool, in, (mf_range){row * length, (row + 1) * length}, tokens);
        memset(counts, 0, params->columns * sizeof *counts);
        for (size_t skipped = 0; skipped <= params->most_skipped && skipped < length; skipped++)
            count_grams(params, tokens, length, skipped + 1, counts);
        for (size_t i = 0; params->mode != TF && i < params->columns; i++) {
            const float count = params->mode == IDF && counts[i] > 0 ? 1 : counts[i];
            counts[i] = params->weights.count > 0 ? count * params->weights.values[i] : count;
        }
    }
    return MINFER_OK;
}

const mf_op mf_op_tf_idf_vectorizer = {
    .name = "TfIdfVectorizer",
    .since = 9,
    .inputs = {1, 1},
    .outputs = {1, 1},
    .flags = MF_OP_KEEPS_RANK,
    .accepts = MF_INDICES | MF_TYPE(STRING),
    .params_size = sizeof(tf_idf_params),
    .parse = parse,
    .types = types,
    .infer = infer,
    .run = run,
};
