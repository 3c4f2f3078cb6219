/* Loading a shared library. */
#include "core/os.h"
#include "tests/support/test.h"

TEST(a_library_beside_the_program_is_found_by_its_bare_name) {
    void *library;
    assert_ok(mf_os_load_library("test_plugin", &library));
    const int *answer = mf_os_find_symbol(library, "test_plugin_answer");
    ck_assert(answer && *answer == 42);
    ck_assert_ptr_null(mf_os_find_symbol(library, "no_such_symbol"));
}

TEST(a_missing_library_is_named) {
    void *library;
    assert_error(mf_os_load_library("minfer_absent", &library), "cannot load", "minfer_absent");
}
