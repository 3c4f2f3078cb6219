/* The life of an OrtValue, and tensors of numbers. */
#include "layer.h"

#include <inttypes.h>

/* No type is wider, so below this many elements a size in bits cannot overflow. */
#define MOST_ELEMENTS (SIZE_MAX / 256)

OrtValue *retain(const OrtValue *value) {
    OrtValue *held = (OrtValue *)value;
    atomic_fetch_add(&held->references, 1);
    return held;
}

void release(OrtValue *value) {
    if (!value || atomic_fetch_sub(&value->references, 1) > 1)
        return;
    for (size_t i = 0; i < value->item_count; i++)
        release(value->items[i]);
    for (size_t i = 0; value->texts && i < value->count; i++)
        free(value->texts[i]);
    if (value->owner && value->data)
        value->owner->Free(value->owner, value->data);
    minfer_value_free(value->taken);
    free((void *)value->items);
    free((void *)value->texts);
    free(value);
}

OrtStatus *finish_value(OrtStatus *status, OrtValue *value, OrtValue **out) {
    if (status)
        release(value);
    else
        *out = value;
    return status;
}

OrtStatus *check_tensor(const OrtValue *value) {
    REQUIRE(value && value->type == ONNX_TYPE_TENSOR, "the value is not a tensor");
    return NULL;
}

bool holds_numbers(const OrtValue *value) {
    return value && value->type == ONNX_TYPE_TENSOR && value->dtype != MINFER_STRING;
}

OrtStatus *new_tensor(minfer_dtype dtype, const int64_t *dims, size_t rank, OrtValue **out) {
    const size_t bits = minfer_dtype_bits(dtype);
    REQUIRE(bits > 0 || dtype == MINFER_STRING, "%d is not an element type", dtype);
    REQUIRE(dims || rank == 0, "the tensor has a rank of %zu and no dimensions", rank);
    size_t count = 1;
    for (size_t axis = 0; axis < rank; axis++) {
        REQUIRE(dims[axis] >= 0, "a tensor cannot have the dimension %" PRId64, dims[axis]);
        REQUIRE(count == 0 || (uint64_t)dims[axis] <= MOST_ELEMENTS / count,
                "the tensor is too large");
        count *= (size_t)dims[axis];
    }
    OrtValue *value = malloc(sizeof *value + rank * sizeof *dims);
    TRY(allocated(value));
    *value = (OrtValue){1,
                        ONNX_TYPE_TENSOR,
                        .dtype = dtype,
                        .count = count,
                        .bytes = (count * bits + 7) / 8,
                        .rank = rank};
    for (size_t axis = 0; axis < rank; axis++)
        value->dims[axis] = dims[axis];
    if (dtype != MINFER_STRING)
        return finish_value(NULL, value, out);
    value->texts = (char **)calloc(count + 1, sizeof *value->texts + sizeof *value->sizes);
    value->sizes = value->texts ? (size_t *)(value->texts + count) : NULL;
    return finish_value(allocated((void *)value->texts), value, out);
}

OrtStatus *allocate_tensor(OrtAllocator *allocator, minfer_dtype dtype, const int64_t *dims,
                           size_t rank, const void *data, OrtValue **out) {
    REQUIRE(allocator, "the allocator is null");
    if (dtype == MINFER_STRING)
        return new_tensor(dtype, dims, rank, out);
    OrtValue *value;
    TRY(new_tensor(dtype, dims, rank, &value));
    value->owner = allocator;
    value->data = allocate(allocator, value->bytes);
    if (value->data && data)
        memcpy(value->data, data, value->bytes);
    return finish_value(allocated(value->data), value, out);
}

static OrtStatus *CreateTensorAsOrtValue(OrtAllocator *allocator, const int64_t *dims, size_t rank,
                                         ONNXTensorElementDataType type, OrtValue **out) {
    return allocate_tensor(allocator, dtype_of(type), dims, rank, NULL, out);
}

static OrtStatus *check_room(const OrtValue *value, size_t bytes) {
    REQUIRE(value->bytes <= bytes, "the tensor takes %zu bytes, and its buffer has %zu",
            value->bytes, bytes);
    return NULL;
}

static OrtStatus *CreateTensorWithDataAsOrtValue(const OrtMemoryInfo *info, void *data,
                                                 size_t bytes, const int64_t *dims, size_t rank,
                                                 ONNXTensorElementDataType type, OrtValue **out) {
    TRY(check_on_cpu(info));
    REQUIRE(type != ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING,
            "strings cannot lie in the caller's memory; use CreateTensorAsOrtValue");
    OrtValue *value;
    TRY(new_tensor(dtype_of(type), dims, rank, &value));
    value->data = data;
    return finish_value(check_room(value, data ? bytes : 0), value, out);
}

static OrtStatus *GetValueType(const OrtValue *value, ONNXType *out) {
    REQUIRE(value, "the value is null");
    *out = value->type;
    return NULL;
}

static OrtStatus *IsTensor(const OrtValue *value, int *out) {
    *out = value && value->type == ONNX_TYPE_TENSOR;
    return NULL;
}

static OrtStatus *IsSparseTensor(const OrtValue *value UNUSED, int *out) {
    *out = false;
    return NULL;
}

static OrtStatus *HasValue(const OrtValue *value, int *out) {
    *out = value && value->type != ONNX_TYPE_UNKNOWN;
    return NULL;
}

static OrtStatus *check_numbers(const OrtValue *value) {
    REQUIRE(holds_numbers(value), "the value is not a tensor of numbers");
    return NULL;
}

/* Some bindings ask this of every tensor. That of strings is null. */
static OrtStatus *GetTensorMutableData(OrtValue *value, void **out) {
    TRY(check_tensor(value));
    *out = value->data;
    return NULL;
}

static OrtStatus *GetTensorMemoryInfo(const OrtValue *value, const OrtMemoryInfo **out) {
    TRY(check_tensor(value));
    *out = &cpu_memory;
    return NULL;
}

static OrtStatus *TensorAt(OrtValue *value, const int64_t *position, size_t rank, void **out) {
    TRY(check_numbers(value));
    REQUIRE(rank == value->rank, "the position has %zu axes, and the tensor %zu", rank,
            value->rank);
    size_t index = 0;
    for (size_t axis = 0; axis < rank; axis++) {
        REQUIRE(position[axis] >= 0 && position[axis] < value->dims[axis],
                "the position is outside the tensor along axis %zu", axis);
        index = index * (size_t)value->dims[axis] + (size_t)position[axis];
    }
    *out = (char *)value->data + index * minfer_dtype_bits(value->dtype) / 8;
    return NULL;
}

#if ORT_API_VERSION >= 22
static OrtStatus *CreateTensorWithDataAndDeleterAsOrtValue(OrtAllocator *deleter, void *data,
                                                           size_t bytes, const int64_t *dims,
                                                           size_t rank,
                                                           ONNXTensorElementDataType type,
                                                           OrtValue **out) {
    REQUIRE(deleter, "the deleter is null");
    TRY(CreateTensorWithDataAsOrtValue(deleter->Info(deleter), data, bytes, dims, rank, type, out));
    (*out)->owner = deleter;
    return NULL;
}
#endif

#if ORT_API_VERSION >= 23
static OrtStatus *GetTensorSizeInBytes(const OrtValue *value, size_t *out) {
    TRY(check_numbers(value));
    *out = value->bytes;
    return NULL;
}

static OrtStatus *CopyTensors(const OrtEnv *env UNUSED, const OrtValue *const *from,
                              OrtValue *const *to, OrtSyncStream *stream UNUSED, size_t count) {
    for (size_t i = 0; i < count; i++) {
        TRY(check_numbers(from[i]));
        TRY(check_numbers(to[i]));
        REQUIRE(from[i]->bytes == to[i]->bytes, "the tensors of pair %zu differ in size", i);
        if (to[i]->bytes > 0)
            memmove(to[i]->data, from[i]->data, to[i]->bytes);
    }
    return NULL;
}
#endif

#if ORT_API_VERSION >= 24
static OrtStatus *GetTensorElementTypeAndShapeDataReference(const OrtValue *value,
                                                            ONNXTensorElementDataType *type,
                                                            const int64_t **dims, size_t *rank) {
    TRY(check_tensor(value));
    *type = element_type_of(value->dtype);
    *dims = value->rank > 0 ? value->dims : NULL;
    *rank = value->rank;
    return NULL;
}
#endif

void provide_tensors(OrtApi *api) {
    PROVIDE(CreateTensorAsOrtValue);
    PROVIDE(CreateTensorWithDataAsOrtValue);
    api->ReleaseValue = release;
    PROVIDE(GetValueType);
    PROVIDE(IsTensor);
    PROVIDE(IsSparseTensor);
    PROVIDE(HasValue);
    PROVIDE(GetTensorMutableData);
    PROVIDE(GetTensorMemoryInfo);
    PROVIDE(TensorAt);
#if ORT_API_VERSION >= 22
    PROVIDE(CreateTensorWithDataAndDeleterAsOrtValue);
#endif
#if ORT_API_VERSION >= 23
    PROVIDE_AS(GetTensorData, GetTensorMutableData);
    PROVIDE(GetTensorSizeInBytes);
    PROVIDE(CopyTensors);
#endif
#if ORT_API_VERSION >= 24
    PROVIDE(GetTensorElementTypeAndShapeDataReference);
#endif
}
