/* Failures: a status that travels up the calls, and a per-thread message that gathers context. */
#ifndef MF_CORE_ERROR_H
#define MF_CORE_ERROR_H

#include "minfer.h"

#define MF_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

enum {
    MF_ERROR_CAPACITY = 2048
};

/* Replaces this thread's message. */
void mf_error_set(const char *format, ...) MF_PRINTF(1) __attribute__((cold));
/* Puts text, separator included, in front of this thread's message. */
void mf_error_prefix(const char *format, ...) MF_PRINTF(1) __attribute__((cold));

/* Macros, so that the compiler and the analyser see that the status is a failure. */
#define MF_FAIL(status, ...) (mf_error_set(__VA_ARGS__), (status))
#define MF_INVALID(...) MF_FAIL(MINFER_ERROR_INVALID, __VA_ARGS__)
#define MF_UNSUPPORTED(...) MF_FAIL(MINFER_ERROR_UNSUPPORTED, __VA_ARGS__)
#define MF_MISUSE(...) MF_FAIL(MINFER_ERROR_ARGUMENT, __VA_ARGS__)
#define MF_NO_MEMORY() MF_FAIL(MINFER_ERROR_MEMORY, "out of memory")

/* Returns a failure to the caller. */
#define MF_TRY(call)                                                                               \
    do {                                                                                           \
        const minfer_status tried_ = (call);                                                       \
        if (tried_ != MINFER_OK)                                                                   \
            return tried_;                                                                         \
    } while (0)

/* Returns MINFER_ERROR_INVALID with the message unless the condition holds. */
#define MF_REQUIRE(condition, ...) MF_TRY((condition) ? MINFER_OK : MF_INVALID(__VA_ARGS__))

/* Returns MINFER_ERROR_MEMORY if an allocation gave null. */
#define MF_ALLOCATED(pointer) MF_TRY((pointer) != NULL ? MINFER_OK : MF_NO_MEMORY())

#endif
