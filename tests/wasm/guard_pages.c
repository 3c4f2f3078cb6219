/* Guard pages for tests/support/memory.c, where memory cannot be protected. They hold NaNs, so a
 * kernel that uses what it read there gets a wrong result, and unmapping checks that nothing was
 * written to them. A read whose value is dropped goes unnoticed. */
#include "tests/support/test.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    PAGE = 256,
    FILLING = 0xff
};

long sysconf(int name) {
    return name == _SC_PAGESIZE ? PAGE : -1;
}

void *mmap(void *address, size_t size, int protection, int flags, int file, off_t offset) {
    (void)address, (void)protection, (void)flags, (void)file, (void)offset;
    void *start = aligned_alloc(PAGE, size);
    return start ? memset(start, FILLING, size) : MAP_FAILED;
}

int mprotect(void *start, size_t size, int protection) {
    (void)start, (void)size, (void)protection;
    return 0;
}

int munmap(void *start, size_t size) {
    const uint8_t *before = start, *after = before + size - PAGE;
    for (size_t i = 0; i < PAGE; i++)
        ck_assert_msg(before[i] == FILLING && after[i] == FILLING, "a guard page was written to");
    free(start);
    return 0;
}
