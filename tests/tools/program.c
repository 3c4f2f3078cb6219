/* Runs the command line, and reads what it leaves. */
#include "tests/tools/program.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *load_text(const char *path) {
    const message file = load(path);
    return text("%.*s", (int)file.size, (const char *)file.bytes);
}

outcome shell(const char *line) {
    save_text(".minfer", "exec " MINFER_PROGRAM " \"$@\"\n");
    const int status =
        system(text("cd '%s' && SOURCE='%s' && minfer() { sh '%s' \"$@\"; } && (%s) >.out 2>.err",
                    temporary_path(""), MINFER_SOURCE, temporary_path(".minfer"), line));
    return (outcome){WIFEXITED(status) ? WEXITSTATUS(status) : -1, load_text(".out"),
                     load_text(".err")};
}

outcome succeed(const char *line) {
    const outcome ran = shell(line);
    ck_assert_msg(ran.status == 0, "%s: status %d: %.1000s", line, ran.status, ran.err);
    return ran;
}

const char *on_terminal(const char *line) {
    enum {
        MAX_BYTES = 4096
    };
    const int terminal = posix_openpt(O_RDWR | O_NOCTTY);
    ck_assert(terminal >= 0 && grantpt(terminal) == 0 && unlockpt(terminal) == 0);
    succeed(text("export TERM=xterm; %s >%s 2>&1", line, ptsname(terminal)));
    char *shown = test_alloc(MAX_BYTES + 1, 1);
    for (ssize_t used = 0, count = 1; count > 0; used += count)
        count = read(terminal, shown + used, (size_t)(MAX_BYTES - used));
    close(terminal);
    return shown;
}

const char *refusal(const char *line, int status) {
    const outcome ran = shell(line);
    ck_assert_msg(ran.status == status, "%s: status %d: %.1000s", line, ran.status, ran.err);
    ck_assert_msg(*ran.err && strcspn(ran.err, "\n") + 1 == strlen(ran.err),
                  "%s: not one line: %.1000s", line, ran.err);
    return ran.err;
}

void assert_has_all(const char *whole, const char *const *fragments) {
    for (; *fragments; fragments++)
        ck_assert_msg(strstr(whole, *fragments), "no '%s' in: %.1000s", *fragments, whole);
}

void assert_lacks(const char *whole, const char *fragment) {
    ck_assert_msg(!strstr(whole, fragment), "'%s' in: %.1000s", fragment, whole);
}

void save(const char *path, message contents) {
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/'))
        mkdir(temporary_path(text("%.*s", (int)(slash - path), path)), 0777);
    write_file(temporary_path(path), contents.bytes ? contents.bytes : (const uint8_t *)"",
               contents.size);
}

void save_text(const char *path, const char *contents) {
    save(path, (message){(uint8_t *)contents, strlen(contents)});
}

void save_model(const test_model *model, const char *path) {
    save(path, model_bytes(model));
}

message load(const char *path) {
    message file = {0};
    file.bytes = read_file(temporary_path(path), &file.size);
    return file;
}

static void free_json(void *json) {
    cJSON_Delete(json);
}

const cJSON *json_line(const char *lines, size_t index) {
    for (; index > 0 && strchr(lines, '\n'); index--)
        lines = strchr(lines, '\n') + 1;
    cJSON *json = cJSON_ParseWithOpts(text("%.*s", (int)strcspn(lines, "\n"), lines), NULL, true);
    ck_assert_msg(json, "not JSON: %.1000s", lines);
    at_test_end(free_json, json);
    return json;
}

const cJSON *json_at(const cJSON *root, const char *path) {
    char *rest = text("%s", path);
    for (const char *key; (key = strsep(&rest, "."));)
        root = cJSON_IsArray(root) ? cJSON_GetArrayItem(root, (int)strtol(key, NULL, 10))
                                   : cJSON_GetObjectItemCaseSensitive(root, key);
    return root;
}

double number_at(const cJSON *root, const char *path) {
    ck_assert_msg(cJSON_IsNumber(json_at(root, path)), "no number at %s", path);
    return cJSON_GetNumberValue(json_at(root, path));
}

const char *text_at(const cJSON *root, const char *path) {
    ck_assert_msg(cJSON_IsString(json_at(root, path)), "no text at %s", path);
    return cJSON_GetStringValue(json_at(root, path));
}

message npy(const char *type, const char *order, const char *shape, const void *elements,
            size_t bytes) {
    const char *header =
        text("{'descr': '%s', 'fortran_order': %s, 'shape': (%s), }\n", type, order, shape);
    message file = {0};
    put_raw(&file, "\x93NUMPY\1\0", 8);
    put_raw(&file, (uint8_t[]){(uint8_t)strlen(header), 0}, 2);
    put_raw(&file, header, strlen(header));
    put_raw(&file, elements, bytes);
    return file;
}
