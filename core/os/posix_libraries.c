/* The shared libraries of core/os.h, with dlopen. */
#include "core/os/posix.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A static link then leaves them out, and does not warn of them. */
#pragma weak dlopen
#pragma weak dlerror
#pragma weak dlsym

/* Whether the file lies beside the module, or in ../lib from it. */
static bool find_near(const char *module, const char *file, char path[PATH_MAX]) {
    static const char *const places[] = {"", "../lib/"};
    char *real = realpath(module, NULL);
    bool found = false;
    for (size_t i = 0; real && !found && i < MF_COUNT_OF(places); i++) {
        const int folder = (int)(strrchr(real, '/') + 1 - real);
        found = snprintf(path, PATH_MAX, "%.*s%s%s", folder, real, places[i], file) < PATH_MAX &&
                access(path, F_OK) == 0;
    }
    free(real);
    return found;
}

minfer_status mf_os_load_library(const char *name, void **library) {
    char file[NAME_MAX], path[PATH_MAX];
    snprintf(file, sizeof file, "lib%s%s", name, mf_posix_library_suffix);
    const char *module = mf_posix_own_module();
    if (!module || !dlopen)
        return MF_UNSUPPORTED("cannot load %s: a fully static program loads no libraries", file);
    *library = dlopen(find_near(module, file, path) ? path : file, RTLD_NOW | RTLD_LOCAL);
    return *library ? MINFER_OK : MF_UNSUPPORTED("cannot load %s: %s", file, dlerror());
}

void *mf_os_find_symbol(void *library, const char *name) {
    return dlsym(library, name);
}
