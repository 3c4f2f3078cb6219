/* One library's side of the race. It answers each line of standard input with one of its own:
 *
 *   version              the library's
 *   shapes               "family:batch m k n," for each standard shape
 *   open B M K N T       "ok"; T is 1 for both operands transposed
 *   time SECONDS         the fastest run, in seconds
 *   peak                 the machine's float32 operations a second
 *   verify               "ok"
 *
 * or with "error" and the cause. */
#include <stdlib.h>
#include <string.h>

#include "engine.h"

static bool open_shape(workload *work, char *words, minfer_options *options, int threads) {
    workload_close(work);
    request *asked = &work->asked;
    *asked = (request){.a_dtype = MINFER_FLOAT32, .b_dtype = MINFER_FLOAT32, .options = options};
    for (size_t i = 0; i < 4; i++)
        asked->shape.sizes[i] = strtoul(words, &words, 10);
    asked->transposed_a = asked->transposed_b = strtoul(words, NULL, 10) != 0;
    return engine_open(work, threads);
}

static bool answer(workload *work, char *line, minfer_options *options, int threads) {
    char *words = line + strcspn(line, " \n");
    *words++ = '\0';
    double number = 0;
    if (strcmp(line, "version") == 0)
        return printf("%s", engine_version()) > 0;
    if (strcmp(line, "open") == 0)
        return open_shape(work, words, options, threads) && printf("ok") > 0;
    if (strcmp(line, "time") == 0)
        return workload_time(work, strtod(words, NULL), &number) && printf("%g", number) > 0;
    if (strcmp(line, "peak") == 0)
        return succeeded(minfer_measure_peak(MINFER_FLOAT32, options, &number)) &&
               printf("%g", number) > 0;
    if (strcmp(line, "verify") == 0)
        return workload_verify(work) && printf("ok") > 0;
    if (strcmp(line, "shapes") != 0)
        return FAIL("unknown request '%s'", line);
    for (const kernel_shape *shape = matmul_shapes; shape->family; shape++)
        printf("%s:%zu %zu %zu %zu,", shape->family, shape->sizes[0], shape->sizes[1],
               shape->sizes[2], shape->sizes[3]);
    return true;
}

int main(int argc, char **argv) {
    minfer_options *options = minfer_options_new();
    if (argc != 2 || minfer_options_set(options, "threads", argv[1]) != MINFER_OK)
        wrong_call("a worker takes the number of threads");
    workload work = {0};
    for (char line[256]; fgets(line, sizeof line, stdin); fflush(stdout)) {
        if (!answer(&work, line, options, (int)strtol(argv[1], NULL, 10)))
            printf("error %s", failure());
        putchar('\n');
    }
    workload_close(&work);
    minfer_options_free(options);
    return EXIT_SUCCESS;
}
