/* Checks a system's file in core/os, and that a model's bits do not depend on the number of
 * threads. The unit tests need Linux, and this needs nothing but the library.
 *
 *     check_system models/classifier.onnx [static] */
#include "core/os.h"
#include "core/team.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(condition) expect(condition, #condition)

static void expect(bool holds, const char *condition) {
    if (holds)
        return;
    printf("not so: %s\nthe last error: %s\n", condition, minfer_last_error());
    exit(EXIT_FAILURE);
}

static void check_machine(void) {
    const size_t threads = mf_default_threads(), memory = mf_os_memory_limit("");
    printf("%zu threads, %zu MB of memory, %zu KB of L2\n", threads, memory >> 20,
           mf_os_l2_bytes() >> 10);
    EXPECT(threads >= 1 && threads <= MF_MAX_CPUS);
    EXPECT(memory >= 1 << 26 && memory < MF_MAX_BYTES);
    const double started = mf_seconds();
    mf_os_yield();
    EXPECT(mf_seconds() >= started);
}

static void check_discarding(const char *path) {
    const size_t page = mf_os_page_bytes();
    char *pages = mf_os_map(3 * page);
    EXPECT(pages && pages[0] == 0 && pages[3 * page - 1] == 0);
    memset(pages, 1, 3 * page);
    mf_os_discard(pages + 1, 3 * page - 2); /* only the middle page is whole */
    pages[page] = 2;
    EXPECT(pages[page - 1] == 1 && pages[page] == 2 && pages[2 * page] == 1);
    mf_os_unmap(pages, 3 * page);

    const void *file;
    size_t size;
    EXPECT(mf_os_map_file(path, &file, &size) == MINFER_OK);
    void *copy = malloc(size);
    EXPECT(copy != NULL);
    memcpy(copy, file, size);
    mf_os_discard(file, size);
    EXPECT(memcmp(copy, file, size) == 0);
    mf_os_unmap(file, size);
    free(copy);
}

static void check_files(void) {
    const void *file;
    size_t size;
    EXPECT(mf_os_map_file(".", &file, &size) == MINFER_ERROR_FILE);
    EXPECT(strstr(minfer_last_error(), "folder"));
    EXPECT(mf_os_map_file("no such file", &file, &size) == MINFER_ERROR_FILE);
}

static void check_libraries(bool is_static) {
    void *library;
    EXPECT(mf_os_load_library("minfer_absent", &library) == MINFER_ERROR_UNSUPPORTED);
    EXPECT(strstr(minfer_last_error(), is_static ? "fully static" : "minfer_absent"));
    if (is_static)
        return;
    EXPECT(mf_os_load_library("check_system_plugin", &library) == MINFER_OK);
    EXPECT(mf_os_find_symbol(library, "test_plugin_answer"));
    EXPECT(!mf_os_find_symbol(library, "no_such_symbol"));
}

static void count_worker(mf_worker *worker, void *arrived) {
    mf_barrier(worker);
    atomic_fetch_add((atomic_size_t *)arrived, 1);
}

/* The pause lets the workers fall asleep, so the next job has to wake them. */
static void check_teams(void) {
    for (size_t round = 0; round < 6; round++) {
        atomic_size_t arrived = 0;
        mf_parallel((mf_thread_pool){.native = round % 2}, 3, count_worker, &arrived);
        EXPECT(arrived == 3);
        for (const double until = mf_seconds() + 0.01; mf_seconds() < until;)
            mf_os_yield();
    }
}

static minfer_session *classify(minfer_model *model, const char *threads) {
    static const int64_t dims[] = {1, 3, 224, 224};
    static float pixels[3 * 224 * 224];
    for (size_t i = 0; i < MF_COUNT_OF(pixels); i++)
        pixels[i] = (float)(i * 7919 % 255) / 64 - 2;
    minfer_options *options = minfer_options_new();
    minfer_session *session = NULL;
    EXPECT(!minfer_options_set(options, "threads", threads) &&
           !minfer_session_new(model, options, &session) &&
           !minfer_bind(session, minfer_value_name(minfer_input_info(model, 0)), MINFER_FLOAT32,
                        dims, 4, pixels, sizeof pixels) &&
           !minfer_run(session));
    minfer_options_free(options);
    return session;
}

static void check_same_bits(const char *path) {
    minfer_model *model;
    EXPECT(minfer_open(path, NULL, &model) == MINFER_OK);
    minfer_session *alone = classify(model, "1"), *pair = classify(model, "2");
    const minfer_value *one = minfer_output(alone, 0), *two = minfer_output(pair, 0);
    EXPECT(minfer_value_bytes(one) > 0 &&
           memcmp(minfer_value_data(one), minfer_value_data(two), minfer_value_bytes(one)) == 0);
    minfer_session_free(alone);
    minfer_session_free(pair);
    minfer_close(model);
}

int main(int argc, char **argv) {
    EXPECT(argc >= 2);
    mf_insist_on_full_teams = true;
    check_machine();
    check_discarding(argv[1]);
    check_files();
    check_libraries(argc > 2);
    check_teams();
    check_same_bits(argv[1]);
    return EXIT_SUCCESS;
}
