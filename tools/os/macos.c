/* os.h on macOS, with posix.c. */
#include "os.h"

#include <sys/resource.h>

size_t os_peak_memory(void) {
    struct rusage usage;
    return getrusage(RUSAGE_SELF, &usage) == 0 ? (size_t)usage.ru_maxrss : 0; /* bytes, here */
}
