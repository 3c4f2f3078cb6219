/* Runs the command line in a shell, in the test's own folder:
 *
 *     save_model(m, "model.onnx");
 *     const outcome ran = succeed("minfer info model.onnx");
 *     assert_has(ran.out, "Inputs", "Outputs");
 *
 * The shell has $SOURCE, the project's folder. */
#ifndef TESTS_TOOLS_PROGRAM_H
#define TESTS_TOOLS_PROGRAM_H

#include "tests/support/model.h"

#include <cJSON.h>

typedef struct outcome {
    int status;
    const char *out, *err;
} outcome;

outcome shell(const char *line);
/* The same, but the test fails unless the status is 0. */
outcome succeed(const char *line);
/* What a terminal is sent, by a call that writes less than a few kilobytes. */
const char *on_terminal(const char *line);
/* In front of a line: a write past 4 kB fails. A coverage build's own file would be cut short. */
#define SMALL_FILES "ulimit -f 8; export LLVM_PROFILE_FILE=/dev/null; "
/* Fails unless the status is this, and stderr is one line with each of the fragments. */
#define assert_refused(line, status, ...) assert_has(refusal(line, status), __VA_ARGS__)
const char *refusal(const char *line, int status);

#define assert_has(text, ...) assert_has_all(text, (const char *const[]){__VA_ARGS__, NULL})
void assert_has_all(const char *whole, const char *const *fragments);
void assert_lacks(const char *whole, const char *fragment);

/* These take paths in the test's folder, and make the folders on the way. */
void save(const char *path, message contents);
void save_text(const char *path, const char *contents);
void save_model(const test_model *model, const char *path);
message load(const char *path);
/* As NumPy writes it, but for the padding: npy("<f4", "False", "2, 3", ...). */
message npy(const char *type, const char *order, const char *shape, const void *elements,
            size_t bytes);

/* One line of JSON, counted from 0. */
const cJSON *json_line(const char *lines, size_t index);
/* What lies at a path such as "classes.0.score", or null. The next two insist on it. */
const cJSON *json_at(const cJSON *root, const char *path);
double number_at(const cJSON *root, const char *path);
const char *text_at(const cJSON *root, const char *path);

#endif
