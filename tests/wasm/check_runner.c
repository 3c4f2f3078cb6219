/* The runner behind Check's macros, for WebAssembly. Check's own leaves a failed test with longjmp,
 * which WASI lacks, so here the first failure ends the program. */
#include <check.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* There is one suite, and its tests run as they are added, so no handle points to anything. */
static int tests_run;

Suite *suite_create(const char *name) {
    printf("Running %s\n", name);
    return NULL;
}

TCase *tcase_create(const char *name) {
    (void)name;
    return NULL;
}

void _tcase_add_test(TCase *tcase, const TTest *test, int signal, int exit_value, int start,
                     int end) {
    (void)tcase, (void)signal, (void)exit_value;
    for (int row = start; row < end; row++, tests_run++)
        test->fn(row);
}

void suite_add_tcase(Suite *suite, TCase *tcase) {
    (void)suite, (void)tcase;
}

SRunner *srunner_create(Suite *suite) {
    (void)suite;
    return NULL;
}

void srunner_set_fork_status(SRunner *runner, enum fork_status status) {
    (void)runner, (void)status;
}

void srunner_run_all(SRunner *runner, enum print_output mode) {
    (void)runner, (void)mode;
    printf("%d tests passed\n", tests_run);
}

int srunner_ntests_run(SRunner *runner) {
    (void)runner;
    return tests_run;
}

int srunner_ntests_failed(SRunner *runner) {
    (void)runner;
    return 0;
}

void srunner_free(SRunner *runner) {
    (void)runner;
}

void _mark_point(const char *file, int line) {
    (void)file, (void)line;
}

void _ck_assert_failed(const char *file, int line, const char *expression, const char *format,
                       ...) {
    printf("%s:%d: %s\n", file, line, expression);
    va_list arguments;
    va_start(arguments, format);
    if (format)
        vprintf(format, arguments);
    va_end(arguments);
    putchar('\n');
    exit(EXIT_FAILURE);
}
