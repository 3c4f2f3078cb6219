/* minfer: CPU inference for ONNX models. This header is the API reference.
 *
 * Open a model, make a session, bind the inputs, run, read the outputs:
 *
 *     minfer_model *model;
 *     minfer_session *session;
 *     if (minfer_open("model.onnx", NULL, &model) || minfer_session_new(model, NULL, &session) ||
 *         minfer_bind(session, "x", MINFER_FLOAT32, dims, 4, pixels, bytes) || minfer_run(session))
 *         fprintf(stderr, "%s\n", minfer_last_error());
 *     else
 *         use(minfer_value_data(minfer_output(session, 0)));
 *
 * There is no global set-up. The library never prints, exits or aborts. Every free accepts null,
 * and every accessor answers a null handle or an index out of range with null or zero. */
#ifndef MINFER_H
#define MINFER_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#if defined(__GNUC__)
#define MINFER_API __attribute__((visibility("default")))
#else
#define MINFER_API
#endif

/* "major.minor.patch" of the library that is running. */
MINFER_API const char *minfer_version(void);

/* ---- Errors ---- */

/* Later releases may add failures; zero is the only success. */
typedef enum minfer_status {
    MINFER_OK = 0,
    MINFER_ERROR_ARGUMENT = 1,    /* the call itself is wrong */
    MINFER_ERROR_FILE = 2,        /* a file cannot be read */
    MINFER_ERROR_INVALID = 3,     /* the model is malformed, or the inputs do not fit it */
    MINFER_ERROR_UNSUPPORTED = 4, /* valid ONNX that minfer cannot run */
    MINFER_ERROR_MEMORY = 5,      /* an allocation failed, or a size is too large */
    MINFER_ERROR_CANCELLED = 6    /* by minfer_cancel */
} minfer_status;

/* One line on the cause of this thread's last failed call. It may quote names from the model. */
MINFER_API const char *minfer_last_error(void);

/* ---- Element types ---- */

/* ONNX's numbers. Types narrower than a byte are packed as in ONNX, lowest bits first. */
typedef enum minfer_dtype {
    MINFER_UNDEFINED = 0,
    MINFER_FLOAT32 = 1,
    MINFER_UINT8 = 2,
    MINFER_INT8 = 3,
    MINFER_UINT16 = 4,
    MINFER_INT16 = 5,
    MINFER_INT32 = 6,
    MINFER_INT64 = 7,
    MINFER_STRING = 8, /* any bytes; see minfer_bind_strings and minfer_value_string */
    MINFER_BOOL = 9,
    MINFER_FLOAT16 = 10,
    MINFER_FLOAT64 = 11,
    MINFER_UINT32 = 12,
    MINFER_UINT64 = 13,
    MINFER_COMPLEX64 = 14,
    MINFER_COMPLEX128 = 15,
    MINFER_BFLOAT16 = 16,
    MINFER_FLOAT8E4M3FN = 17,
    MINFER_FLOAT8E4M3FNUZ = 18,
    MINFER_FLOAT8E5M2 = 19,
    MINFER_FLOAT8E5M2FNUZ = 20,
    MINFER_UINT4 = 21,
    MINFER_INT4 = 22,
    MINFER_FLOAT4E2M1 = 23,
    MINFER_FLOAT8E8M0 = 24,
    MINFER_UINT2 = 25,
    MINFER_INT2 = 26,
    MINFER_FLOAT6E2M3 = 27,
    MINFER_FLOAT6E3M2 = 28
} minfer_dtype;

/* "float32", "int64" and so on; "undefined" for a number that is no type. */
MINFER_API const char *minfer_dtype_name(minfer_dtype dtype);
/* The width of one element; zero for strings and for a number that is no type. */
MINFER_API size_t minfer_dtype_bits(minfer_dtype dtype);
/* Converts `count` elements as ONNX's Cast does. The buffers must not overlap. */
MINFER_API minfer_status minfer_convert(minfer_dtype from_dtype, const void *from,
                                        minfer_dtype to_dtype, void *to, size_t count);

/* ---- Options ---- */

typedef struct minfer_options minfer_options;

/* Null when memory runs out. */
MINFER_API minfer_options *minfer_options_new(void);

/* An unknown key or value is an error, and changes nothing.
 *
 *   threads    The most that a run uses, from 1 to 1024; it uses fewer while the machine is busy.
 *              "0" (the default) is OMP_NUM_THREADS, or else the physical cores that affinity and
 *              the cgroup's quota allow. Results are bit-identical at any count.
 *   profile    "1" times each step of each run (see minfer_step_at); "0" is the default.
 *
 * These shape the model, so they take effect when it is opened:
 *
 *   isa        A ceiling on the instruction set: "auto" (the default), "generic"; on x86 "avx2",
 *              "avxvnni", "avx512", "avx512vnni", "avx512bf16", "amx"; on Arm "neon", "fp16",
 *              "dotprod", "i8mm", "bf16"; in WebAssembly "simd128".
 *   precision  "f32" (the default); "bf16" or "f16" permit that arithmetic in place of f32.
 *              minfer_precision tells what the model uses. "exact" is f32 with no short cut that
 *              changes more than the order of a sum, such as Winograd's method.
 *   optimize   "1" (the default), "0", or the passes to leave out: "-fuse,-layout".
 *   memory     The most bytes that the model and its sessions may hold together: "4096", "512M",
 *              "8G". "0" (the default) is the installed memory, or the cgroup's limit if lower.
 *   device     "cpu" (the default), or "opencl" or "opencl:N" to run what pays on that device (see
 *              minfer_count_devices), and the rest on the CPU. With precision "f16" its tensors are
 *              float16. Its memory does not count against `memory`.
 *   keep       The name of a tensor inside the graph, to add to the outputs. May be repeated.
 *   override   The name of an input that has an initializer (see minfer_overridable_info). It is
 *              then listed and can be bound, with the initializer as its default. May be repeated.
 */
MINFER_API minfer_status minfer_options_set(minfer_options *options, const char *key,
                                            const char *value);
MINFER_API void minfer_options_free(minfer_options *options);

/* Puts task(argument) in the queue of an app's thread pool, and returns zero if it was accepted. It
 * is called by the threads that call minfer, perhaps by several at once. */
typedef int minfer_submit(void *pool, void (*task)(void *argument), void *argument);

/* Lends the app's pool, so that minfer starts no threads of its own. Null takes it back.
 *
 * A run submits up to `threads` - 1 tasks, each of which helps until the run ends. It never depends
 * on them: the pool may start a task late or never, and the run may itself be on one of the pool's
 * threads. A task is safe to run at any later time, even after everything has been freed. The pool
 * must last while calls are made on what was created with these options. */
MINFER_API minfer_status minfer_options_set_thread_pool(minfer_options *options,
                                                        minfer_submit *submit, void *pool);

/* ---- Devices ---- */

/* The number of OpenCL devices. GPUs come first, and "opencl" is "opencl:0". Where there are none
 * it fails, and says what is missing: the back end, which is a library of its own, or a driver. */
MINFER_API minfer_status minfer_count_devices(size_t *count);
/* A device's "id" ("opencl:0"), "name", "type" ("gpu", "accelerator" or "cpu"), "platform",
 * "driver", "memory" (in bytes) or "compute_units"; null for any other key. */
MINFER_API const char *minfer_device_property(size_t index, const char *key);

/* ---- Values ---- */

/* A tensor, or the description of one. */
typedef struct minfer_value minfer_value;

typedef enum minfer_kind {
    MINFER_TENSOR = 0,
    MINFER_SEQUENCE = 1, /* of tensors */
    MINFER_NONE = 2      /* an optional value that is absent */
} minfer_kind;

MINFER_API const char *minfer_value_name(const minfer_value *value);
MINFER_API minfer_kind minfer_value_kind(const minfer_value *value);
/* Whether a description is of an input or output that may be absent. */
MINFER_API int minfer_value_is_optional(const minfer_value *value);
MINFER_API minfer_dtype minfer_value_dtype(const minfer_value *value);
/* -1 in a description that does not give the rank. */
MINFER_API int32_t minfer_value_rank(const minfer_value *value);
/* In a description, a dynamic dimension is -1. */
MINFER_API const int64_t *minfer_value_dims(const minfer_value *value);
/* What a description calls a dynamic dimension ("batch"), or null. */
MINFER_API const char *minfer_value_dim_name(const minfer_value *value, size_t axis);
/* The elements in row-major order; null in a description, and for strings. */
MINFER_API const void *minfer_value_data(const minfer_value *value);
MINFER_API size_t minfer_value_bytes(const minfer_value *value);
/* Element `index` of a tensor of strings, and its size in bytes unless `size` is null. A NUL
 * follows it, and it may hold NULs too. */
MINFER_API const char *minfer_value_string(const minfer_value *value, size_t index, size_t *size);
/* A map is the tensor of its values, and this gives its keys: a list of int64 or strings, one for
 * each position along the last axis. With a rank of 2, each row is a map with those keys, as in the
 * class probabilities that ZipMap gives. Null for a value or description that is no map. */
MINFER_API const minfer_value *minfer_value_keys(const minfer_value *value);
/* The tensors of a sequence. */
MINFER_API size_t minfer_value_item_count(const minfer_value *value);
MINFER_API const minfer_value *minfer_value_item(const minfer_value *value, size_t index);

/* Reads the contents of a ".pb" file into a value that the caller frees. Such a file does not say
 * whether it holds a tensor, sequence, map or optional, so `like`, the description of the input or
 * output that it is for, does; null means a tensor. */
MINFER_API minfer_status minfer_value_parse(const void *bytes, size_t size,
                                            const minfer_value *like, minfer_value **value);
/* Values for minfer_bind_value, which the caller frees. They copy all that they are given. The
 * arguments for a tensor are those of minfer_bind and minfer_bind_strings. A sequence is made of
 * tensors of one type, and a map of two lists of one length. */
MINFER_API minfer_status minfer_value_new_tensor(minfer_dtype dtype, const int64_t *dims,
                                                 size_t rank, const void *data, size_t bytes,
                                                 minfer_value **value);
MINFER_API minfer_status minfer_value_new_strings(const int64_t *dims, size_t rank,
                                                  const char *const *strings, const size_t *sizes,
                                                  minfer_value **value);
MINFER_API minfer_status minfer_value_new_sequence(const minfer_value *const *items, size_t count,
                                                   minfer_value **value);
MINFER_API minfer_status minfer_value_new_map(const minfer_value *keys, const minfer_value *values,
                                              minfer_value **value);
MINFER_API void minfer_value_free(minfer_value *value);

/* ---- Models ---- */

/* Immutable, and shared by any number of sessions on any threads. */
typedef struct minfer_model minfer_model;

/* Null options mean the defaults. The model keeps no hold on the file, the bytes or the options.
 * External data must lie in the model's folder, so a model in memory cannot have any. */
MINFER_API minfer_status minfer_open(const char *path, const minfer_options *options,
                                     minfer_model **model);
MINFER_API minfer_status minfer_open_memory(const void *bytes, size_t size,
                                            const minfer_options *options, minfer_model **model);
MINFER_API void minfer_close(minfer_model *model);

/* Inputs that have an initializer are weights, and are not listed unless the option `override`
 * names them. */
MINFER_API size_t minfer_input_count(const minfer_model *model);
MINFER_API size_t minfer_output_count(const minfer_model *model);
MINFER_API const minfer_value *minfer_input_info(const minfer_model *model, size_t index);
MINFER_API const minfer_value *minfer_output_info(const minfer_model *model, size_t index);

/* The inputs that have an initializer, whether they are overridden or not. */
MINFER_API size_t minfer_overridable_count(const minfer_model *model);
MINFER_API const minfer_value *minfer_overridable_info(const minfer_model *model, size_t index);

/* The file's metadata_props; null for a key that it lacks. */
MINFER_API const char *minfer_metadata(const minfer_model *model, const char *key);
MINFER_API size_t minfer_metadata_count(const minfer_model *model);
MINFER_API const char *minfer_metadata_key(const minfer_model *model, size_t index);
/* The file's "producer_name", "domain", "version", "description", "graph_name" or
 * "graph_description"; null for any other key. */
MINFER_API const char *minfer_property(const minfer_model *model, const char *key);

/* The operators in the file, most used first, and the number of nodes of each. */
MINFER_API size_t minfer_operator_count(const minfer_model *model);
MINFER_API const char *minfer_operator_name(const minfer_model *model, size_t index);
MINFER_API size_t minfer_operator_uses(const minfer_model *model, size_t index);

/* The tensors that the file's main graph computes from its inputs, each after those that it is made
 * from, and the node that computes each. The option `keep` takes their names. A node that has no
 * name goes by that of its first output. */
MINFER_API size_t minfer_tensor_count(const minfer_model *model);
MINFER_API const char *minfer_tensor_name(const minfer_model *model, size_t index);
MINFER_API const char *minfer_tensor_node(const minfer_model *model, size_t index);
MINFER_API const char *minfer_tensor_operator(const minfer_model *model, size_t index);

/* The version of the standard operator set that the file imports, and what wrote it. */
MINFER_API int32_t minfer_opset(const minfer_model *model);
MINFER_API const char *minfer_producer(const minfer_model *model);
/* The latest version that this library knows. A file of a later one opens if all its operators,
 * inputs and attributes are known, and they keep this version's meaning, which may be out of date.
 */
MINFER_API int32_t minfer_latest_opset(void);
/* The instruction set and the arithmetic that were chosen, as the options name them. */
MINFER_API const char *minfer_isa(const minfer_model *model);
MINFER_API const char *minfer_precision(const minfer_model *model);
/* "cpu", or the device that the model was opened for, as in "opencl:0". */
MINFER_API const char *minfer_device(const minfer_model *model);
/* The memory that the weights take, as packed for the kernels, on the host and on a device. */
MINFER_API size_t minfer_weight_bytes(const minfer_model *model);

/* ---- Sessions ---- */

/* Has one caller at a time, and keeps its model alive. */
typedef struct minfer_session minfer_session;

/* Null options, and keys that were never set, mean those that the model was opened with. */
MINFER_API minfer_status minfer_session_new(minfer_model *model, const minfer_options *options,
                                            minfer_session **session);
MINFER_API void minfer_session_free(minfer_session *session);
/* The most threads that a run uses. */
MINFER_API size_t minfer_thread_count(const minfer_session *session);

/* The data is borrowed, needs no padding or special alignment, is never written, stays bound, and
 * is read anew by each run. Shapes may change from run to run where the model allows. */
MINFER_API minfer_status minfer_bind(minfer_session *session, const char *name, minfer_dtype dtype,
                                     const int64_t *dims, size_t rank, const void *data,
                                     size_t bytes);
/* The same for strings, with a pointer and a size in bytes for each element. Null sizes mean that
 * each ends at a NUL. Unlike numbers, strings are copied by this call. */
MINFER_API minfer_status minfer_bind_strings(minfer_session *session, const char *name,
                                             const int64_t *dims, size_t rank,
                                             const char *const *strings, const size_t *sizes);
/* The same for a value of any kind, which may be an output. Strings and maps are copied, and the
 * data of any other value is borrowed. */
MINFER_API minfer_status minfer_bind_value(minfer_session *session, const char *name,
                                           const minfer_value *value);

/* Forgets what an input is bound to. It is then absent if it is optional, has its default if it is
 * overridden, and otherwise must be bound again before a run. */
MINFER_API minfer_status minfer_unbind(minfer_session *session, const char *name);

/* A run at shapes that the session has lately seen allocates nothing, unless its strings are longer
 * than they were. */
MINFER_API minfer_status minfer_run(minfer_session *session);

/* Holds until the next run, and may be bound as that run's input. Null unless the last run
 * succeeded. */
MINFER_API const minfer_value *minfer_output(const minfer_session *session, size_t index);

/* Makes an output the caller's, to write to and to free on any thread, even after the session is
 * gone. A tensor of numbers is not copied, unless it shares its memory or fills little of it, and
 * freeing it gives that memory to a later run. minfer_output then gives an absent value. */
MINFER_API minfer_status minfer_take_output(minfer_session *session, size_t index,
                                            minfer_value **value);

/* ---- State: a decoder's KV cache, or the memory of a stream ---- */

/* Ties an output to an input, both tensors of numbers. The session then feeds the input itself,
 * with what that output was in the last run, and the input cannot be bound. minfer_output gives the
 * output's shape alone. A null output unties the input, and its state is lost.
 *
 * State starts as zeros, and a KV cache with no tokens. Its batch is that of the other inputs. An
 * output with no elements leaves the state as it is, as Whisper's cross-attention cache needs.
 *
 * A run that fails or is cancelled leaves the state as it was. The exception is a cache of a fixed
 * shape that is updated in place: the positions that the run was to write may have been written. */
MINFER_API minfer_status minfer_state_tie(minfer_session *session, const char *input,
                                          const char *output);
/* The name of the output that goes with this input by the usual names, or null: "present.0.key" for
 * "past_key_values.0.key", "stateN" for "state", "hn" for "h" and the like. */
MINFER_API const char *minfer_usual_state(const minfer_model *model, const char *input);
/* Ties all such pairs. It fails if there are none. */
MINFER_API minfer_status minfer_state_tie_usual(minfer_session *session);

/* Empties the state, and limits the session's own KV caches to this many tokens; a run that needs
 * more fails. With zero, the default, they grow as needed. MINFER_FLOAT16 has float32 caches that
 * grow in place stored in that type; MINFER_UNDEFINED, the default, keeps the model's. */
MINFER_API minfer_status minfer_state_reserve(minfer_session *session, size_t tokens,
                                              minfer_dtype dtype);
/* Keeps a tied input's state in the caller's memory, which is borrowed until the input is tied anew
 * or untied. It is aligned for the input's type, and nothing else of a run may lie in it.
 *
 * A shape that fills the memory says that the memory holds the state, which then keeps that shape.
 * That is ONNX Runtime's shared buffer. A shape with no tokens starts a KV cache that grows until
 * the memory is full, in a layout of its own. */
MINFER_API minfer_status minfer_state_bind(minfer_session *session, const char *input,
                                           const int64_t *dims, size_t rank, void *memory,
                                           size_t bytes);

/* The tokens in the KV cache; zero if there is none that grows. */
MINFER_API size_t minfer_state_length(const minfer_session *session);
/* Goes back to the start, and keeps the memory. */
MINFER_API void minfer_state_reset(minfer_session *session);
/* Keeps the first `tokens`. Unless that is none or all, it fails if some state has no length, as a
 * recurrent layer's has not. */
MINFER_API minfer_status minfer_state_truncate(minfer_session *session, size_t tokens);
/* Between sessions of one model that have the same ties. A failure leaves `to` as it was. */
MINFER_API minfer_status minfer_state_copy(minfer_session *to, const minfer_session *from);
/* A copy of one input's state, which the caller frees, and the way to put one back. */
MINFER_API minfer_status minfer_state_get(minfer_session *session, const char *input,
                                          minfer_value **value);
MINFER_API minfer_status minfer_state_set(minfer_session *session, const char *input,
                                          const minfer_value *value);

/* ---- Real-time and long-running apps ---- */

/* Gives an input a shape and no data, for minfer_prepare. It must be bound before a run. */
MINFER_API minfer_status minfer_set_shape(minfer_session *session, const char *name,
                                          const int64_t *dims, size_t rank);
/* Plans, allocates and starts threads for the inputs' shapes: those bound or set, or else those
 * that the model fixes. minfer_arena_bytes then tells the bytes needed. It covers both branches of
 * an If, and the bodies of loops. Whatever follows a shape that depends on computed data, as after
 * NonZero, is planned when a run gets there. Like a run, it may write to the arena and the outputs.
 */
MINFER_API minfer_status minfer_prepare(minfer_session *session);

/* Runs use this memory, which is borrowed and aligned to 64 bytes, in place of an arena of the
 * session's own; one that needs more fails. It holds nothing between runs, so sessions that do not
 * run at once may share it. Null goes back to the session's own. */
MINFER_API minfer_status minfer_set_arena(minfer_session *session, void *memory, size_t bytes);
/* Runs put that output, a tensor of numbers, in this memory, which is borrowed; one that needs more
 * fails. Null goes back to the session's own. */
MINFER_API minfer_status minfer_bind_output(minfer_session *session, const char *name, void *memory,
                                            size_t bytes);

/* Gives the system back the pages of all that the session does not need between runs, such as its
 * arena. Outputs stay valid, and addresses stay reserved: the next run pays for page faults, but
 * allocates nothing. Unless minfer_prepare has been called, a session also gives back by itself
 * what a stretch of 64 to 128 runs has not used. */
MINFER_API void minfer_trim(minfer_session *session);

/* Makes the run in progress fail with MINFER_ERROR_CANCELLED after its current step. On a device,
 * that is after its current region. Any thread may call it. Without a run in progress it does
 * nothing. */
MINFER_API void minfer_cancel(minfer_session *session);
/* The same for a request that may come before the run does. Each run calls `is_cancelled` at its
 * start and after each step, on the thread that called minfer_run, and fails if it gives anything
 * but zero. Null removes it. */
MINFER_API void minfer_set_cancel_hook(minfer_session *session, int (*is_cancelled)(void *context),
                                       void *context);

/* ---- What a run did ---- */

/* The size of the arena that the last run laid its intermediate tensors and scratch out in, and
 * the most bytes of them that were alive at one step, which no layout can go below. */
MINFER_API size_t minfer_arena_bytes(const minfer_session *session);
MINFER_API size_t minfer_live_bytes(const minfer_session *session);

/* One executed operator, with whatever was fused into it. Holds until the next run. */
typedef struct minfer_step minfer_step;

/* The steps of the last run, in order. There are none unless the option `profile` is set. */
MINFER_API size_t minfer_step_count(const minfer_session *session);
MINFER_API const minfer_step *minfer_step_at(const minfer_session *session, size_t index);

/* Texts for people to read; their wording may change. */
MINFER_API const char *minfer_step_name(const minfer_step *step);     /* the node's */
MINFER_API const char *minfer_step_operator(const minfer_step *step); /* "Conv" */
MINFER_API const char *minfer_step_fused(const minfer_step *step);    /* "Add, Relu", or "" */
MINFER_API const char *minfer_step_kernel(const minfer_step *step);   /* "depthwise", or "" */
MINFER_API const char *minfer_step_shapes(const minfer_step *step);   /* "1x8 -> 1x4" */
/* "cpu" or "opencl". A device's steps are timed by its own clock, and its transfers are steps too,
 * whose operators are "Upload" and "Download". */
MINFER_API const char *minfer_step_device(const minfer_step *step);
/* In a model that has a device, why the step runs on the CPU; otherwise "". */
MINFER_API const char *minfer_step_reason(const minfer_step *step);
/* The arithmetic that the operator's definition asks for, and the bytes read and written. */
MINFER_API double minfer_step_flops(const minfer_step *step);
MINFER_API double minfer_step_bytes(const minfer_step *step);
/* Seconds from the start of the run to the step's, and from there to its end. */
MINFER_API double minfer_step_start(const minfer_step *step);
MINFER_API double minfer_step_seconds(const minfer_step *step);
/* The seconds, before its start, in which the run planned the step. They are zero where an earlier
 * plan still fits, but hold all the work of an operator whose shape needs its whole answer, such as
 * NonMaxSuppression. */
MINFER_API double minfer_step_planning_seconds(const minfer_step *step);
/* Whether its arithmetic is multiply-adds of 8-bit integers. */
MINFER_API int minfer_step_is_integer(const minfer_step *step);
/* Of the last profiled run: all its time, and the part spent planning, that of its steps included.
 * What is neither planning nor steps is control flow, copies, and starting threads. */
MINFER_API double minfer_run_seconds(const minfer_session *session);
MINFER_API double minfer_planning_seconds(const minfer_session *session);

/* ---- Custom operators ---- */

/* One use of a custom operator. It, and the values that it gives, last for the call of one hook. */
typedef struct minfer_node minfer_node;

/* A hook gives null, or else the cause of its failure, which is copied. It may call minfer. */
typedef const char *minfer_hook(void *state, minfer_node *node);

#define MINFER_OPERATOR_VERSION 1

/* Later versions only add fields at the end. Any hook but `run` may be null. The tensors are of
 * numbers or bool, in types of a byte or more. */
typedef struct minfer_operator {
    uint32_t version; /* MINFER_OPERATOR_VERSION */
    const char *domain, *name;
    void *context; /* it must last as long as the model */

    /* These two are called once for each node, while the model is opened. `create` reads the
     * attributes into a state; without it, the state is `context`. `types` sets the outputs' types,
     * which start as that of input 0. */
    const char *(*create)(void *context, const minfer_node *node, void **state);
    minfer_hook *types;
    /* Sets the outputs' shapes, which start as that of input 0. It is called for each new shape of
     * the inputs. It also sees the data of input i if `shape_inputs` has the bit 1 << i. */
    minfer_hook *shapes;
    uint32_t shape_inputs;
    /* Fills the outputs, unless all are empty, on the thread that calls minfer_run. Sessions share
     * the state, so this and `shapes` may be called by several threads at once. */
    minfer_hook *run;
    /* For each state that `create` made, when the model is closed or fails to open. */
    void (*destroy)(void *state);
} minfer_operator;

/* Models that are opened with these options use the operator, in place of any other of its name.
 * The struct is copied; its two names must last as long as the options. */
MINFER_API minfer_status minfer_options_add_operator(minfer_options *options,
                                                     const minfer_operator *custom);

MINFER_API size_t minfer_node_input_count(const minfer_node *node);
MINFER_API size_t minfer_node_output_count(const minfer_node *node);
/* For `create`: an attribute that is a number (int64 or float32), a list of them or a tensor; and
 * one that is a string. Null if the node has no such attribute. */
MINFER_API const minfer_value *minfer_node_attribute(const minfer_node *node, const char *name);
MINFER_API const char *minfer_node_text(const minfer_node *node, const char *name);
/* For the other hooks. Null where the node leaves one out. An output is a description. */
MINFER_API const minfer_value *minfer_node_input(const minfer_node *node, size_t index);
MINFER_API const minfer_value *minfer_node_output(const minfer_node *node, size_t index);
/* For `types`, `shapes` and `run` in turn. A wrong call fails the hook. */
MINFER_API void minfer_node_set_type(minfer_node *node, size_t index, minfer_dtype dtype);
MINFER_API void minfer_node_set_shape(minfer_node *node, size_t index, const int64_t *dims,
                                      size_t rank);
MINFER_API void *minfer_node_output_data(minfer_node *node, size_t index);

#ifdef __cplusplus
}
#endif

#endif
