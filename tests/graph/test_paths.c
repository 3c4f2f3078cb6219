/* The text of paths, by the rules of POSIX and by those of Windows. */
#include "graph/onnx/paths.h"
#include "tests/support/test.h"

static const struct {
    const char *path;
    size_t posix, windows;
} folders[] = {
    {"m.onnx", 0, 0},   {"a/b/m.onnx", 4, 4}, {"a/b\\m.onnx", 2, 4},
    {"C:m.onnx", 0, 2}, {"C:\\m.onnx", 0, 3}, {"/", 1, 1},
    {"", 0, 0},
};

TEST_EACH(a_folder_ends_at_the_last_separator, MF_COUNT_OF(folders)) {
    ck_assert_uint_eq(mf_folder_length(folders[_i].path, false), folders[_i].posix);
    ck_assert_uint_eq(mf_folder_length(folders[_i].path, true), folders[_i].windows);
}

TEST(ordinary_locations_pass_everywhere) {
    static const char *const locations[] = {"w.bin",    "./a//w..bin", "a\\w.bin",  "..w",
                                            "console",  "com10",       "com",       "null.bin",
                                            "aux_head", "données/.w",  "w.con.bin", "lpt1x"};
    for (size_t i = 0; i < MF_COUNT_OF(locations); i++) {
        assert_ok(mf_check_location(locations[i], false));
        assert_ok(mf_check_location(locations[i], true));
    }
}

/* Elsewhere these are ordinary names. */
static const char *const faults_on_windows[][2] = {
    {"..\\w.bin", "leaves"},     {"a\\..\\..\\w", "leaves"},
    {"\\w.bin", "leaves"},       {"\\\\server\\share\\w", "leaves"},
    {"\\\\?\\C:\\w", "leaves"},  {"C:\\w.bin", "drive"},
    {"C:w.bin", "drive"},        {"c:/w.bin", "drive"},
    {"w.bin:secret", "stream"},  {"NUL", "device"},
    {"a/con.bin", "device"},     {"Com1 .txt", "device"},
    {"aux\\w", "device"},        {"lpt\xC2\xB2", "device"},
    {"conin$", "device"},        {".. \\w", "dot or a space"},
    {".../w", "dot or a space"}, {"w.bin.", "dot or a space"},
};

TEST_EACH(windows_has_more_ways_out_of_a_folder, MF_COUNT_OF(faults_on_windows)) {
    const char *const *row = faults_on_windows[_i];
    assert_error(mf_check_location(row[0], true), row[1]);
    assert_ok(mf_check_location(row[0], false));
}
