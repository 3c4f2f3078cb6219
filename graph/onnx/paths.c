/* The text of paths. */
#include "graph/onnx/paths.h"

#include <string.h>

static const char *separators(bool windows) {
    return windows ? "/\\" : "/";
}

size_t mf_folder_length(const char *path, bool windows) {
    size_t length = windows && path[0] != '\0' && path[1] == ':' ? 2 : 0;
    for (size_t i = 0; path[i] != '\0'; i++)
        if (strchr(separators(windows), path[i]))
            length = i + 1;
    return length;
}

/* Windows has these in every folder, in any case and with any ending: "nul.bin", "Com1 .txt". */
static bool names_device(const char *name) {
    size_t length = strcspn(name, "./\\");
    while (length > 0 && name[length - 1] == ' ')
        length--;
    char stem[8] = "";
    if (length >= sizeof stem)
        return false;
    for (size_t i = 0; i < length; i++)
        stem[i] = name[i] >= 'a' && name[i] <= 'z' ? (char)(name[i] - 'a' + 'A') : name[i];

    static const char devices[][sizeof stem] = {"CON", "PRN", "AUX", "NUL", "CONIN$", "CONOUT$"};
    for (size_t i = 0; i < MF_COUNT_OF(devices); i++)
        if (strcmp(stem, devices[i]) == 0)
            return true;
    /* A port's number may also be a superscript one, two or three, of two bytes. */
    const char *number = stem + 3;
    return (strncmp(stem, "COM", 3) == 0 || strncmp(stem, "LPT", 3) == 0) &&
           ((length == 4 && strchr("0123456789", number[0])) ||
            (length == 5 && number[0] == '\xC2' && strchr("\xB9\xB2\xB3", number[1])));
}

static minfer_status check_windows_name(const char *name, size_t length) {
    MF_REQUIRE(!memchr(name, ':', length), "the path names a drive or a stream");
    MF_REQUIRE(!names_device(name), "the path names a device");
    /* Windows would drop these, which can leave ".." or another file's name. */
    MF_REQUIRE((length == 1 && name[0] == '.') || !strchr(". ", name[length - 1]),
               "a name in the path ends with a dot or a space");
    return MINFER_OK;
}

minfer_status mf_check_location(const char *location, bool windows) {
    const char *between = separators(windows);
    for (const char *name = location; *name != '\0'; name += strspn(name, between)) {
        const size_t length = strcspn(name, between); /* zero at the start of an absolute path */
        MF_REQUIRE(length > 0 && (length != 2 || strncmp(name, "..", 2) != 0),
                   "the path leaves the model's folder");
        if (windows)
            MF_TRY(check_windows_name(name, length));
        name += length;
    }
    return MINFER_OK;
}
