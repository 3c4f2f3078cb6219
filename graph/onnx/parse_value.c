/* minfer_value_parse: the tensors, sequences, maps and optionals of ".pb" files. */
#include "graph/onnx/tensor.h"

static minfer_status set_name(minfer_value *value, const char *name, mf_pool *pool) {
    value->name = mf_pool_print(pool, "%s", name);
    return value->name ? MINFER_OK : MF_NO_MEMORY();
}

static minfer_status from_tensor(const MfOnnx__Tensor *proto, mf_pool *pool, minfer_value *value) {
    mf_tensor *tensor = &value->tensor;
    MF_TRY(mf_read_tensor(NULL, proto, pool, tensor));
    if (mf_dtype_is_packed(tensor->dtype)) {
        void *packed = mf_pool_block(pool, mf_packed_bytes(tensor->dtype, mf_count(tensor)));
        MF_ALLOCATED(packed);
        mf_pack_bits(tensor->dtype, tensor->data, packed, mf_count(tensor));
        tensor->data = packed;
    }
    return set_name(value, proto->name, pool);
}

static minfer_status from_sequence(const MfOnnx__Sequence *proto, mf_pool *pool,
                                   minfer_value *value) {
    if (proto->n_sparse_tensor_values > 0 || proto->n_sequence_values > 0 ||
        proto->n_map_values > 0 || proto->n_optional_values > 0)
        return MF_UNSUPPORTED("only sequences of dense tensors are supported");
    const size_t count = proto->n_tensor_values;
    minfer_value *items = MF_POOL_NEW(pool, minfer_value, count);
    MF_ALLOCATED(items);
    for (size_t i = 0; i < count; i++) {
        MF_TRY(from_tensor(proto->tensor_values[i], pool, &items[i]));
        const minfer_dtype first = items[0].tensor.dtype, own = items[i].tensor.dtype;
        MF_REQUIRE(own == first, "the sequence mixes %s and %s", minfer_dtype_name(first),
                   minfer_dtype_name(own));
    }
    value->items = items;
    value->tensor = (mf_tensor){.dtype = count > 0 ? items[0].tensor.dtype : value->tensor.dtype,
                                .kind = MINFER_SEQUENCE,
                                .rank = 1,
                                .dims = {(int64_t)count}};
    return set_name(value, proto->name, pool);
}

static minfer_status from_optional(const MfOnnx__Optional *proto, mf_pool *pool,
                                   minfer_value *value) {
    if (proto->sparse_tensor_value || proto->map_value || proto->optional_value)
        return MF_UNSUPPORTED("only optional tensors and sequences are supported");
    if (proto->tensor_value)
        MF_TRY(from_tensor(proto->tensor_value, pool, value));
    else if (proto->sequence_value)
        MF_TRY(from_sequence(proto->sequence_value, pool, value));
    else
        value->tensor.kind = MINFER_NONE;
    return set_name(value, proto->name, pool);
}

static minfer_status read_keys(const MfOnnx__Map *proto, mf_pool *pool, mf_tensor *keys) {
    const bool strings = proto->key_type == MINFER_STRING;
    const size_t count = strings ? proto->n_string_keys : proto->n_keys;
    *keys = mf_list_tensor(strings ? MINFER_STRING : MINFER_INT64, NULL, count);
    keys->data = strings ? mf_pool_alloc(pool, count, sizeof(mf_string))
                         : mf_pool_copy(pool, proto->keys, count, sizeof(int64_t));
    MF_ALLOCATED(keys->data);
    return strings ? mf_decode_strings(proto->string_keys, count, pool, keys->data) : MINFER_OK;
}

static bool same_keys(const MfOnnx__Map *a, const MfOnnx__Map *b) {
    bool same = a->key_type == b->key_type && a->n_keys == b->n_keys &&
                a->n_string_keys == b->n_string_keys;
    for (size_t i = 0; same && i < a->n_keys; i++)
        same = a->keys[i] == b->keys[i];
    for (size_t i = 0; same && i < a->n_string_keys; i++)
        same = mf_same_string((mf_string){(char *)a->string_keys[i].data, a->string_keys[i].len},
                              (mf_string){(char *)b->string_keys[i].data, b->string_keys[i].len});
    return same;
}

/* Each value of a map is a tensor of one element. */
static minfer_status read_map_value(const MfOnnx__Tensor *proto, mf_pool *pool,
                                    const mf_tensor *values, size_t index) {
    mf_stored stored;
    MF_TRY(mf_inspect_tensor(NULL, proto, &stored));
    MF_REQUIRE(stored.tensor.dtype == values->dtype && mf_count(&stored.tensor) == 1,
               "a value of the map is %s %s, and should be one %s",
               minfer_dtype_name(stored.tensor.dtype), mf_shape_text(&stored.tensor).text,
               minfer_dtype_name(values->dtype));
    return mf_decode_tensor(&stored, pool,
                            (char *)values->data + index * mf_dtype_size(values->dtype));
}

static minfer_status from_maps(MfOnnx__Map *const *maps, size_t count, const minfer_value *like,
                               mf_pool *pool, minfer_value *value) {
    minfer_value *keys = MF_POOL_NEW(pool, minfer_value, 1);
    MF_ALLOCATED(keys);
    *keys = (minfer_value){.name = "", .tensor = {like->keys->tensor.dtype, MINFER_TENSOR, 1}};
    if (count > 0)
        MF_TRY(read_keys(maps[0], pool, &keys->tensor));
    const size_t width = mf_count(&keys->tensor);
    for (size_t i = 0; i < count; i++) {
        const size_t listed = maps[i]->values ? maps[i]->values->n_tensor_values : 0;
        MF_REQUIRE(listed == width, "map %zu has %zu values for %zu keys", i, listed, width);
        if (!same_keys(maps[0], maps[i]))
            return MF_UNSUPPORTED("the maps of a sequence must have the same keys");
    }
    mf_tensor *values = &value->tensor;
    values->rank = like->tensor.rank == 1 ? 1 : 2;
    values->dims[0] = (int64_t)count;
    values->dims[values->rank - 1] = (int64_t)width;
    values->data = mf_pool_block(pool, mf_bytes(values));
    MF_ALLOCATED(values->data);
    for (size_t i = 0; i < count * width; i++)
        MF_TRY(read_map_value(maps[i / width]->values->tensor_values[i % width], pool, values, i));
    value->keys = keys;
    return set_name(value, "", pool);
}

static minfer_status parse(mf_extent bytes, const minfer_value *like, mf_pool *scratch,
                           mf_pool *pool, minfer_value *value) {
    ProtobufCMessage *tree;
    /* A sequence with no items and an absent optional do not say what they would hold. */
    value->tensor.dtype = minfer_value_dtype(like);
    if (like && like->optional) {
        MF_TRY(
            mf_unpack(&mf_onnx__optional__descriptor, "an ONNX optional", bytes, scratch, &tree));
        return from_optional((const MfOnnx__Optional *)tree, pool, value);
    }
    if (like && like->keys && like->tensor.rank == 1) {
        MF_TRY(mf_unpack(&mf_onnx__map__descriptor, "an ONNX map", bytes, scratch, &tree));
        return from_maps(&(MfOnnx__Map *){(MfOnnx__Map *)tree}, 1, like, pool, value);
    }
    if (like && (like->keys || like->tensor.kind == MINFER_SEQUENCE)) {
        MF_TRY(
            mf_unpack(&mf_onnx__sequence__descriptor, "an ONNX sequence", bytes, scratch, &tree));
        const MfOnnx__Sequence *sequence = (const MfOnnx__Sequence *)tree;
        return like->keys
                   ? from_maps(sequence->map_values, sequence->n_map_values, like, pool, value)
                   : from_sequence(sequence, pool, value);
    }
    MF_REQUIRE(bytes.size > 0, "the file is empty");
    MF_TRY(mf_unpack(&mf_onnx__tensor__descriptor, "an ONNX tensor", bytes, scratch, &tree));
    return from_tensor((const MfOnnx__Tensor *)tree, pool, value);
}

minfer_status minfer_value_parse(const void *bytes, size_t size, const minfer_value *like,
                                 minfer_value **value) {
    if (value)
        *value = NULL;
    if (!value || (!bytes && size > 0))
        return MF_MISUSE("minfer_value_parse needs bytes and a place for the value");
    mf_pool pool = {0}, scratch = {0};
    minfer_value *parsed = MF_POOL_NEW(&pool, minfer_value, 1);
    MF_ALLOCATED(parsed);
    const minfer_status status = parse((mf_extent){bytes, size}, like, &scratch, &pool, parsed);
    mf_pool_release(&scratch);
    if (status != MINFER_OK) {
        mf_pool_release(&pool);
        return status;
    }
    parsed->pool = pool;
    *value = parsed;
    return MINFER_OK;
}
