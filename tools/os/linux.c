/* os.h on Linux and Android, with posix.c. */
#include "os.h"

#include <stdlib.h>
#include <string.h>

/* getrusage would count the memory of the process that started this one. */
size_t os_peak_memory(void) {
    FILE *status = fopen("/proc/self/status", "r");
    if (!status)
        return 0;
    size_t kilobytes = 0;
    for (char line[256]; kilobytes == 0 && fgets(line, sizeof line, status);)
        if (strncmp(line, "VmHWM:", 6) == 0)
            kilobytes = strtoull(line + 6, NULL, 10);
    fclose(status);
    return kilobytes * 1024;
}
