/* minfer, through its public header. */
#include "engine.h"

const char *engine_version(void) {
    return minfer_version();
}

bool engine_open(workload *work, int threads) {
    (void)threads; /* they are in the options */
    return matmul_open(work);
}
