/* Views of a tensor as heads, and the copies between them. */
#include "ops/attention/heads.h"

#include <string.h>

static mf_heads view_of(mf_head_axes dims, mf_head_axes strides, size_t start) {
    return (mf_heads){dims,
                      {dims.batch == 1 ? 0 : strides.batch, dims.heads == 1 ? 0 : strides.heads,
                       dims.tokens == 1 ? 0 : strides.tokens,
                       dims.head_dim == 1 ? 1 : strides.head_dim},
                      start};
}

mf_heads mf_dense_heads(mf_head_axes dims) {
    const size_t head = dims.tokens * dims.head_dim;
    return view_of(dims, (mf_head_axes){dims.heads * head, head, dims.head_dim, 1}, 0);
}

mf_heads mf_heads_along(const mf_tensor *tensor, const int64_t *axes) {
    mf_tensor stored = *tensor;
    if (tensor->room)
        stored.dims[tensor->rank - 2] = (int64_t)tensor->room;
    size_t dims[4], strides[4];
    for (int i = 0; i < 4; i++) {
        const int axis = (axes ? (int)axes[i] : i) - (4 - tensor->rank);
        dims[i] = axis < 0 ? 1 : (size_t)tensor->dims[axis];
        strides[i] = axis < 0 ? 0 : mf_span(&stored, axis + 1, tensor->rank);
    }
    mf_heads view = view_of((mf_head_axes){dims[0], dims[1], dims[2], dims[3]},
                            (mf_head_axes){strides[0], strides[1], strides[2], strides[3]}, 0);
    view.halves = tensor->dtype == MINFER_FLOAT16;
    return view;
}

minfer_status mf_heads_in_columns(const mf_tensor *tensor, mf_head_columns columns,
                                  mf_heads *view) {
    MF_REQUIRE(tensor->rank >= 3, "the shape %s is not [batch, tokens, width]",
               mf_shape_text(tensor).text);
    const size_t tokens = (size_t)tensor->dims[1], width = mf_span(tensor, 2, tensor->rank);
    const size_t stored = tensor->room && tensor->rank == 3 ? tensor->room : tokens;
    MF_REQUIRE(columns.heads > 0 && columns.first <= width && columns.head_dim <= width &&
                   columns.first + mf_times(columns.heads - 1, columns.step) + columns.head_dim <=
                       width,
               "the shape %s has no room for %zu heads of %zu", mf_shape_text(tensor).text,
               columns.heads, columns.head_dim);
    *view =
        view_of((mf_head_axes){(size_t)tensor->dims[0], columns.heads, tokens, columns.head_dim},
                (mf_head_axes){stored * width, columns.step, width, 1}, columns.first);
    view->halves = tensor->dtype == MINFER_FLOAT16;
    return MINFER_OK;
}

minfer_status mf_heads_of_input(const mf_step *step, size_t index, int64_t heads, mf_heads *view) {
    const mf_tensor *tensor = step->in[index];
    MF_REQUIRE(tensor, "input %zu is missing", index);
    MF_TRY(mf_check_rank(step, index, 3, 4));
    if (tensor->rank == 4) {
        *view = mf_heads_along(tensor, NULL);
        return MINFER_OK;
    }
    MF_REQUIRE(heads > 0 && tensor->dims[2] % heads == 0,
               "input %zu, of shape %s, does not divide into %" PRId64 " heads", index,
               mf_shape_text(tensor).text, heads);
    const size_t head_dim = (size_t)(tensor->dims[2] / heads);
    return mf_heads_in_columns(tensor, (mf_head_columns){0, mf_narrow(heads), head_dim, head_dim},
                               view);
}

void mf_shape_like_heads(mf_tensor *out, const mf_heads *view) {
    const mf_head_axes *dims = &view->dims;
    if (out)
        mf_copy_shape(out, &(mf_tensor){.rank = 4,
                                        .dims = {(int64_t)dims->batch, (int64_t)dims->heads,
                                                 (int64_t)dims->tokens, (int64_t)dims->head_dim}});
}

minfer_status mf_plan_kv_cache(mf_kv_cache *cache, const mf_tensor *past, mf_heads incoming) {
    mf_head_axes dims = incoming.dims;
    *cache = (mf_kv_cache){.incoming = incoming};
    if (past) {
        MF_REQUIRE(past->rank == 4 && (size_t)past->dims[0] == dims.batch &&
                       (size_t)past->dims[1] == dims.heads &&
                       ((size_t)past->dims[3] == dims.head_dim ||
                        (past->dims[2] == 0 && past->dims[3] == 0)),
                   "the past has the shape %s, and should have %zux%zux?x%zu",
                   mf_shape_text(past).text, dims.batch, dims.heads, dims.head_dim);
        cache->past = mf_heads_along(past, NULL);
        dims.tokens += cache->past.dims.tokens;
    }
    cache->present = mf_dense_heads(dims);
    return MINFER_OK;
}

void mf_append_to_kv_cache(const mf_kv_cache *cache, const mf_kv_cache_data *data, size_t batch,
                           size_t kept, const mf_worker *worker) {
    const mf_head_axes *dims = &cache->present.dims;
    const size_t head_dim = dims->head_dim, end = kept + cache->incoming.dims.tokens;
    const size_t written = data->present == data->past ? mf_max(end, cache->past.dims.tokens) : end;
    const mf_range heads = mf_share(worker, mf_heads_count(&cache->present) ? dims->heads : 0);
    for (size_t head = heads.begin; head < heads.end; head++) {
        if (kept > 0)
            mf_copy_elements(data->kernels, mf_token_at(&cache->past, data->past, batch, head, 0),
                             mf_token_at(&cache->present, data->present, batch, head, 0),
                             kept * head_dim);
        for (size_t i = kept; i < end; i++)
            mf_copy_elements(data->kernels,
                             mf_token_at(&cache->incoming, data->incoming, batch, head, i - kept),
                             mf_token_at(&cache->present, data->present, batch, head, i), head_dim);
        const mf_elements rest = mf_token_at(&cache->present, data->present, batch, head, written);
        if (written < dims->tokens)
            memset(rest.data, 0, (dims->tokens - written) * head_dim * mf_dtype_size(rest.dtype));
    }
}

typedef float four __attribute__((vector_size(16), aligned(4), may_alias));

void mf_rotate_head(const mf_rotation *rotation, const float *in, float *out, size_t head_dim) {
    const size_t pairs = rotation->pairs;
    const size_t step = rotation->interleaved ? 2 : 1, partner = rotation->interleaved ? 1 : pairs;
    size_t i = 0;
    for (; !rotation->interleaved && i + 4 <= pairs; i += 4) {
        const four x = *(const four *)(in + i), y = *(const four *)(in + i + pairs);
        const four cosines = *(const four *)(rotation->cosines + i);
        const four sines = *(const four *)(rotation->sines + i);
        *(four *)(out + i) = cosines * x - sines * y;
        *(four *)(out + i + pairs) = sines * x + cosines * y;
    }
    for (size_t at = i; i < pairs; i++, at += step) {
        const float x = in[at], y = in[at + partner];
        out[at] = rotation->cosines[i] * x - rotation->sines[i] * y;
        out[at + partner] = rotation->sines[i] * x + rotation->cosines[i] * y;
    }
    memmove(out + 2 * pairs, in + 2 * pairs, (head_dim - 2 * pairs) * sizeof(float));
}
