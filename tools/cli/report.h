/* Failures, notes and text for the terminal. Whatever is printed through here has its control
 * characters replaced, so that a name from a file cannot forge a line or drive the terminal. */
#ifndef CLI_REPORT_H
#define CLI_REPORT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

#include <minfer.h>

#include "os.h"
#include "text.h"

enum {
    EXIT_BAD_INPUT = 1,
    EXIT_WRONG_CALL = 2
};

/* A function that fails records the cause for its thread and returns false. Its callers may put
 * the place in front, and the last of them prints it. */
PRINTF_LIKE(1) void record_failure(const char *format, ...);
#define FAIL(...) (record_failure(__VA_ARGS__), false)
#define FAIL_IN(place) FAIL("%s: %s", place, failure())
const char *failure(void);
/* Records the library's error, if `status` is one. */
static inline bool succeeded(minfer_status status) {
    return status == MINFER_OK || FAIL("%s", minfer_last_error());
}
/* Prints the recorded failure unless `ok`, and gives the exit status. */
int exit_status(bool ok);

/* Prints the cause and exits with EXIT_WRONG_CALL. */
PRINTF_LIKE(1) _Noreturn void wrong_call(const char *format, ...);
/* One line on stderr. */
PRINTF_LIKE(1) void note(const char *format, ...);

typedef enum style {
    STYLE_PLAIN,
    STYLE_BOLD,
    STYLE_FAINT,
    STYLE_GOOD,
    STYLE_BAD
} style;

/* Part of a line on stdout. Styles show on a terminal, unless NO_COLOR is set. */
PRINTF_LIKE(2) void print(style look, const char *format, ...);
/* The rest of a line on stdout. */
PRINTF_LIKE(1) void print_line(const char *format, ...);

#endif
