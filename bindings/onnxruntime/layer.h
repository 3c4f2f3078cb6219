/* What the files of libonnxruntime.so share.
 *
 * A function whose name is in CamelCase is the member of OrtApi with that name, and ONNX Runtime's
 * header documents it. Each file puts its own into the table, in its `provide_` function. */
#ifndef ORT_LAYER_H
#define ORT_LAYER_H

#include <minfer.h>
#include <onnxruntime_c_api.h>

#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#if ORT_API_VERSION < 17
#error "the header must be that of ONNX Runtime 1.17 or later"
#endif

#define CPU_PROVIDER "CPUExecutionProvider"
#define UNUSED __attribute__((unused))

/* ---- api.c: the table ---- */

#define PROVIDE(name) (api->name = name)
#define PROVIDE_AS(name, function) (api->name = (__typeof__(api->name))(void (*)(void))(function))
/* For a call that cannot change a result, and has no results of its own. */
#define ACCEPT(name) PROVIDE_AS(name, succeed)
OrtStatus *succeed(void);

void provide_statuses(OrtApi *api);
void provide_environments(OrtApi *api);
void provide_pairs(OrtApi *api);
void provide_options(OrtApi *api);
void provide_memory(OrtApi *api);
void provide_type_info(OrtApi *api);
void provide_tensors(OrtApi *api);
void provide_strings(OrtApi *api);
void provide_containers(OrtApi *api);
void provide_sessions(OrtApi *api);
void provide_metadata(OrtApi *api);
void provide_profiles(OrtApi *api);
void provide_runs(OrtApi *api);
void provide_bindings(OrtApi *api);

/* ---- status.c. A null status is success. ---- */

extern OrtStatus out_of_memory;
/* Null when memory runs out, so it is called through FAILURE. */
OrtStatus *new_status(OrtErrorCode code, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

static inline OrtStatus *never_null(OrtStatus *status) {
    return status ? status : &out_of_memory;
}

#define FAILURE(code, ...) never_null(new_status(code, __VA_ARGS__))

/* With the message of this thread's last failed call to minfer. */
OrtStatus *from_minfer(minfer_status status);

#define TRY(call)                                                                                  \
    do {                                                                                           \
        OrtStatus *failed = (call);                                                                \
        if (failed)                                                                                \
            return failed;                                                                         \
    } while (0)
#define REQUIRE(condition, ...)                                                                    \
    do {                                                                                           \
        if (!(condition))                                                                          \
            return FAILURE(ORT_INVALID_ARGUMENT, __VA_ARGS__);                                     \
    } while (0)

static inline OrtStatus *allocated(const void *memory) {
    return memory ? NULL : &out_of_memory;
}

/* ---- pairs.c: a small dictionary of texts, which starts zeroed ---- */

typedef struct OrtKeyValuePairs {
    char **keys, **values;
    size_t count;
} pairs;

const char *look_up(const pairs *list, const char *key);
OrtStatus *put_pair(pairs *list, const char *key, const char *value);
OrtStatus *put_pairs(pairs *list, const pairs *others);
void clear_pairs(pairs *list);

/* ---- environment.c and options.c ---- */

struct OrtEnv {
    int threads; /* for sessions that have none of their own */
};

struct OrtSessionOptions {
    int threads;
    bool shared_threads, unoptimized, no_arena;
    char *profile_prefix; /* null unless profiling is on */
    pairs entries;
    pairs free_dims; /* the size of each named dimension, in decimal */
};

struct OrtRunOptions {
    atomic_bool terminate;
    int verbosity, severity;
    char *tag;
    pairs entries;
};

/* On failure too, the copy must be cleared. */
OrtStatus *copy_options(const OrtSessionOptions *options, OrtSessionOptions *copy);
void clear_options(OrtSessionOptions *options);
OrtStatus *translate_options(const OrtSessionOptions *options, minfer_options *translated);
/* A description's size along the axis, after the options' overrides; -1 if it is free. */
int64_t declared_size(const OrtSessionOptions *options, const minfer_value *info, size_t axis);

/* ---- memory.c ---- */

extern const OrtMemoryInfo cpu_memory;
extern OrtAllocator default_allocator;

/* Fails unless the CPU can read that kind of memory. */
OrtStatus *check_on_cpu(const OrtMemoryInfo *info);
/* Never asks for zero bytes, for which an allocator may give null. */
void *allocate(OrtAllocator *allocator, size_t bytes);
OrtStatus *give_text(const char *text, OrtAllocator *allocator, char **copy);

/* ---- type_info.c ---- */

/* The two numberings agree up to the 4-bit types. */
minfer_dtype dtype_of(ONNXTensorElementDataType type);
ONNXTensorElementDataType element_type_of(minfer_dtype dtype);
OrtStatus *describe(const minfer_value *info, const OrtSessionOptions *options, OrtTypeInfo **out);

/* ---- tensors.c, strings.c and containers.c ---- */

struct OrtValue {
    atomic_size_t references;
    ONNXType type; /* ONNX_TYPE_UNKNOWN for an optional that is absent */

    /* A sequence's elements, or a map's keys and values. */
    OrtValue **items;
    size_t item_count;

    minfer_dtype dtype;
    size_t count, bytes;
    /* Numbers lie in an output that was taken, in memory from `owner`, or else in the app's. */
    void *data;
    minfer_value *taken;
    OrtAllocator *owner;
    char **texts; /* of a tensor of strings; an empty one may be null */
    size_t *sizes;
    size_t rank;
    int64_t dims[];
};

/* With no memory for its numbers yet. Strings start empty. */
OrtStatus *new_tensor(minfer_dtype dtype, const int64_t *dims, size_t rank, OrtValue **out);
/* The same, with memory from the allocator and, unless `data` is null, a copy of that. */
OrtStatus *allocate_tensor(OrtAllocator *allocator, minfer_dtype dtype, const int64_t *dims,
                           size_t rank, const void *data, OrtValue **out);
OrtValue *retain(const OrtValue *value);
void release(OrtValue *value);
/* Gives the value to the caller if the status is success, and otherwise releases it. */
OrtStatus *finish_value(OrtStatus *status, OrtValue *value, OrtValue **out);
OrtStatus *check_tensor(const OrtValue *value);
bool holds_numbers(const OrtValue *value);

/* Null `text` leaves the bytes for the caller to fill. */
OrtStatus *set_string(OrtValue *value, size_t index, const char *text, size_t size);

/* Copies, in both directions. */
OrtStatus *to_minfer_value(const OrtValue *value, minfer_value **out);
OrtStatus *from_minfer_value(const minfer_value *value, OrtValue **out);

#endif
