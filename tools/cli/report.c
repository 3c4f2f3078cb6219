/* Failures, notes and text for the terminal. */
#include "report.h"

#include <stdlib.h>
#include <string.h>

static _Thread_local char last_failure[8192];

/* Prints `text` and frees it. */
static void emit(FILE *stream, const char *before, char *text, const char *after) {
    char *safe = valid_text(text, false);
    if (stream == stderr)
        fflush(stdout); /* keeps the order where both go to one file */
    char *whole = format_text("%s%s%s", before, safe, after);
    os_write_text(stream, whole);
    free(whole);
    free(safe);
    free(text);
}

void record_failure(const char *format, ...) {
    FORMAT_ARGUMENTS(text, format); /* which may quote the previous failure */
    snprintf(last_failure, sizeof last_failure, "%s", text);
    free(text);
}

const char *failure(void) {
    return last_failure;
}

int exit_status(bool ok) {
    if (ok)
        return EXIT_SUCCESS;
    note("%s", last_failure);
    return EXIT_BAD_INPUT;
}

void wrong_call(const char *format, ...) {
    FORMAT_ARGUMENTS(text, format);
    emit(stderr, "minfer: ", text, " (see minfer --help)\n");
    _Exit(EXIT_WRONG_CALL);
}

void note(const char *format, ...) {
    FORMAT_ARGUMENTS(text, format);
    emit(stderr, "minfer: ", text, "\n");
}

void print(style look, const char *format, ...) {
    static const char *const codes[] = {[STYLE_BOLD] = "\033[1m",
                                        [STYLE_FAINT] = "\033[2m",
                                        [STYLE_GOOD] = "\033[32m",
                                        [STYLE_BAD] = "\033[31m"};
    const char *no_color = getenv("NO_COLOR");
    bool styled = look != STYLE_PLAIN && !(no_color && *no_color) && os_is_terminal(stdout);
    FORMAT_ARGUMENTS(text, format);
    emit(stdout, styled ? codes[look] : "", text, styled ? "\033[0m" : "");
}

void print_line(const char *format, ...) {
    FORMAT_ARGUMENTS(text, format);
    emit(stdout, "", text, "\n");
}
