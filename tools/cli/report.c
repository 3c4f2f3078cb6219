/* Failures, notes and text for the terminal. */
#include "report.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <wchar.h>

static _Thread_local char last_failure[8192];

static void *or_exit(void *block) {
    if (!block) {
        fputs("minfer: out of memory\n", stderr);
        exit(EXIT_BAD_INPUT);
    }
    return block;
}

void *allocate(size_t count, size_t size) {
    return or_exit(calloc(count ? count : 1, size));
}

void *reallocate(void *block, size_t count, size_t size) {
    return or_exit(reallocarray(block, count ? count : 1, size));
}

static char *format_list(const char *format, va_list arguments) {
    char *text;
    return or_exit(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

/* Declares `text`, formatted from the enclosing function's variable arguments. */
#define FORMAT_ARGUMENTS(text, format)                                                             \
    va_list arguments;                                                                             \
    va_start(arguments, format);                                                                   \
    char *(text) = format_list(format, arguments);                                                 \
    va_end(arguments)

char *format_text(const char *format, ...) {
    FORMAT_ARGUMENTS(text, format);
    return text;
}

void append_text(char **text, const char *format, ...) {
    FORMAT_ARGUMENTS(more, format);
    char *whole = format_text("%s%s", *text ? *text : "", more);
    free(more);
    free(*text);
    *text = whole;
}

char *valid_text(const char *text, bool keep_controls) {
    static const char replacement[] = "\xEF\xBF\xBD";
    size_t left = strlen(text);
    char *result = allocate(left + 1, sizeof replacement - 1);
    char *end = result;
    while (left > 0) {
        wchar_t code = 0;
        size_t length = mbrtowc(&code, text, left, &(mbstate_t){0});
        bool valid = length <= left && code <= 0x10FFFF;
        bool control = code < 0x20 || (code >= 0x7F && code < 0xA0);
        length = valid ? length : 1;
        if (valid && (keep_controls || !control))
            end = mempcpy(end, text, length);
        else
            end = stpcpy(end, replacement);
        text += length;
        left -= length;
    }
    return result;
}

bool is_terminal(FILE *stream) {
    const char *terminal = getenv("TERM");
    return isatty(fileno(stream)) && !(terminal && strcmp(terminal, "dumb") == 0);
}

/* Prints `text` and frees it. */
static void emit(FILE *stream, const char *before, char *text, const char *after) {
    char *safe = valid_text(text, false);
    if (stream == stderr)
        fflush(stdout); /* keeps the order where both go to one file */
    fprintf(stream, "%s%s%s", before, safe, after);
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
    _exit(EXIT_WRONG_CALL);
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
    bool styled = look != STYLE_PLAIN && !(no_color && *no_color) && is_terminal(stdout);
    FORMAT_ARGUMENTS(text, format);
    emit(stdout, styled ? codes[look] : "", text, styled ? "\033[0m" : "");
}

void print_line(const char *format, ...) {
    FORMAT_ARGUMENTS(text, format);
    emit(stdout, "", text, "\n");
}

quantity with_unit(double amount, const char *unit) {
    static const char *const prefixes[] = {"", "k", "M", "G", "T", "P"};
    size_t step = 0;
    for (; amount >= 999.5 && step + 1 < COUNT_OF(prefixes); step++)
        amount /= 1000;
    quantity result;
    snprintf(result.text, sizeof result.text, "%.3g %s%s", amount, prefixes[step], unit);
    return result;
}
