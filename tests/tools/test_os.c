/* What tools/os supplies in place of the C library's functions, against those functions. */
#include "tests/support/test.h"

#include <locale.h>
#include <stdlib.h>
#include <wchar.h>

#include "buffer.h"
#include "extensions.h"
#include "utf8.h"

/* From here on these are the C library's again. */
#undef strverscmp
#undef strcasestr
#undef memmem
#undef erand48

static int sign(int number) {
    return (number > 0) - (number < 0);
}

static char *random_word(const char *letters, int64_t longest) {
    const int64_t length = random_int(0, longest);
    char *word = test_alloc((size_t)length + 1, 1);
    for (int64_t i = 0; i < length; i++)
        word[i] = letters[random_int(0, (int64_t)strlen(letters) - 1)];
    return word;
}

TEST(names_are_ordered_and_searched_as_the_c_library_does_it) {
    for (int i = 0; i < 20000; i++) {
        const char *one = random_word("0019aA.", 6), *other = random_word("0019aA.", i % 7);
        if (sign(os_strverscmp(one, other)) != sign(strverscmp(one, other)) ||
            os_strcasestr(one, other) != strcasestr(one, other) ||
            os_memmem(one, strlen(one), other, strlen(other)) !=
                memmem(one, strlen(one), other, strlen(other)))
            ck_abort_msg("'%s' and '%s'", one, other);
    }
}

TEST(generated_inputs_are_the_same_on_every_system) {
    unsigned short ours[3] = {1, 2, 3}, theirs[3] = {1, 2, 3};
    for (int i = 0; i < 100; i++)
        ck_assert(os_erand48(ours) == erand48(theirs));
}

TEST(strings_are_copied_and_formatted) {
    char line[8], *made;
    ck_assert_ptr_eq(os_stpcpy(os_mempcpy(line, "abc", 2), "de"), line + 4);
    ck_assert_str_eq(line, "abde");
    ck_assert_int_eq(os_asprintf(&made, "%s-%zu", line, (size_t)12), 7);
    at_test_end(free, made);
    ck_assert_str_eq(made, "abde-12");
    at_test_end(free, made = os_strndup(line, 3));
    ck_assert_str_eq(made, "abd");
    ck_assert_ptr_null(os_reallocarray(NULL, SIZE_MAX / 2, 4));
}

TEST(a_buffer_grows_and_stays_failed) {
    byte_buffer buffer = {0};
    buffer_append(&buffer, "a\0b", 3);
    buffer_print(&buffer, "%0100d", 7);
    ck_assert_uint_eq(buffer.size, 103);
    ck_assert_mem_eq(buffer.bytes, "a\0b0", 4);
    ck_assert_str_eq(buffer.bytes + 101, "07");
    buffer_append(&buffer, "", SIZE_MAX - 1);
    buffer_print(&buffer, "more");
    ck_assert(buffer.failed && !buffer.bytes);
}

TEST(utf8_agrees_with_the_c_library) {
    ck_assert_ptr_nonnull(setlocale(LC_CTYPE, "C.UTF-8"));
    for (uint32_t code = 1; code <= 0x10FFFF; code += code < 0x10100 ? 1 : 255) {
        char ours[UTF8_MAX_BYTES], theirs[8];
        const size_t length = utf8_encode(code, ours);
        const size_t expected = wcrtomb(theirs, (wchar_t)code, &(mbstate_t){0});
        uint32_t back = code;
        if (length != (expected == SIZE_MAX ? 0 : expected) || memcmp(ours, theirs, length) != 0 ||
            utf8_decode(ours, length, &back) != length || back != code)
            ck_abort_msg("U+%X", code);
    }
    setlocale(LC_CTYPE, "C");
}

TEST(utf8_that_is_cut_overlong_or_out_of_range_is_refused) {
    static const char *const faults[] = {"\x80",
                                         "\xC3",
                                         "\xC3(",
                                         "\xC0\xAF",
                                         "\xE0\x80\xAF",
                                         "\xED\xA0\x80",
                                         "\xF0\x9F\x98",
                                         "\xF4\x90\x80\x80",
                                         "\xF8\x88\x80\x80"};
    for (size_t i = 0; i < MF_COUNT_OF(faults); i++)
        ck_assert_uint_eq(utf8_decode(faults[i], strlen(faults[i]), &(uint32_t){0}), 0);
}
