/* unload LIBRARY MODEL: loads the library, runs on two threads and unloads it, several times. */
#include <minfer.h>

#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

#define CALL(function, ...) ((__typeof__(&function))dlsym(library, #function))(__VA_ARGS__)

static float pixels[3 * 224 * 224];

static int run(void *library, const char *path) {
    minfer_model *model = NULL;
    minfer_session *session = NULL;
    minfer_options *options = CALL(minfer_options_new, );
    const int failed =
        CALL(minfer_options_set, options, "threads", "2") ||
        CALL(minfer_open, path, options, &model) ||
        CALL(minfer_session_new, model, NULL, &session) ||
        CALL(minfer_bind, session, CALL(minfer_value_name, CALL(minfer_input_info, model, 0)),
             MINFER_FLOAT32, (int64_t[]){1, 3, 224, 224}, 4, pixels, sizeof pixels) ||
        CALL(minfer_run, session);
    CALL(minfer_session_free, session);
    CALL(minfer_close, model);
    CALL(minfer_options_free, options);
    return failed;
}

int main(int argc, char **argv) {
    for (int round = 0; round < 3; round++) {
        void *library = argc == 3 ? dlopen(argv[1], RTLD_NOW) : NULL;
        if (!library || run(library, argv[2]) || dlclose(library)) {
            fprintf(stderr, "round %d failed\n", round);
            return 1;
        }
        usleep(50000); /* time for a worker to crash in code that is gone */
    }
    return 0;
}
