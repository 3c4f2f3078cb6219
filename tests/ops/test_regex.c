/* Regular expressions, and the Unicode tables behind them. */
#include "ops/text/regex.h"
#include "tests/support/test.h"

static mf_string string_of(const char *word) {
    return (mf_string){word, strlen(word)};
}

static void release(void *pool) {
    mf_pool_release(pool);
}

static minfer_status compile(const char *pattern, mf_regex *regex) {
    mf_pool *pool = test_alloc(1, sizeof *pool);
    at_test_end(release, pool);
    return mf_compile_regex(string_of(pattern), pool, regex);
}

/* A pattern, a text, and the leftmost longest match in it, or null. */
static const char *const searches[][3] = {
    {"a|ab|abc", "xabcd", "abc"},
    {"a+?", "baaa", "aaa"},
    {"(a*)*b", "aaab", "aaab"},
    {"b|a.*z", "abz", "abz"},
    {"x{2,3}", "x xxxx", "xxx"},
    {"(ab){2,}c{0}", "ab ababab", "ababab"},
    {"a{,2}", "a{,2}", "a{,2}"},
    {"(|a)+$", "aa", "aa"},
    {"[]a-]+", "b]-ab", "]-a"},
    {"[^\\d\\s]+", "1 é_2", "é_"},
    {"[[:upper:][:digit:]]+", "aB2c", "B2"},
    {"\\b\\w\\w+\\b", "a über", "ber"},
    {"(?u)\\b\\w\\w+\\b", "a über", "über"},
    {"\\Bb.", "b1 ab2", "b2"},
    {"(?i)straße|ΟΔΟΣ", "οδος", "οδος"},
    {"(?i:a)b", "AB Ab", "Ab"},
    {"(?i)[^a]", "Aab", "b"},
    {"\\p{Lu}\\pL\\P{L}", "ab Éñ!", "Éñ!"},
    {"a.b", "a\nb a猫b", "a猫b"},
    {"(?s)a.b", "a\nb", "a\nb"},
    {"^b$", "a\nb", NULL},
    {"(?m)^b$", "a\nb\nc", "b"},
    {"\\Aa\\z", "a\n", NULL},
    {"\\x41\\x{732B}\\101\\.\\t", "A猫A.\t", "A猫A.\t"},
    {"\\Qa.*\\E+", "a.**", "a.**"},
    {"(?P<name>a)", "a", "a"},
    {"a.", "a\xff", NULL},
};

TEST_EACH(a_search_finds_the_leftmost_longest_match, MF_COUNT_OF(searches)) {
    const char *pattern = searches[_i][0], *subject = searches[_i][1], *wanted = searches[_i][2];
    mf_regex regex;
    assert_ok(compile(pattern, &regex));
    mf_range match;
    const bool found = mf_regex_search(&regex, string_of(subject), 0,
                                       test_alloc(mf_regex_scratch_bytes(&regex), 1), &match);
    ck_assert_msg(found == (wanted != NULL), "%s", pattern);
    if (found)
        ck_assert_str_eq(text("%.*s", (int)(match.end - match.begin), subject + match.begin),
                         wanted);
}

static const char *const faults[][2] = {
    {"(a", "not closed"},
    {"a)", "closes no group"},
    {"[a", "unfinished"},
    {"a\\", "unfinished"},
    {"*a", "repetition of nothing"},
    {"a**", "repetition of nothing"},
    {"[z-a]", "backwards"},
    {"(a)\\1", "escape"},
    {"(?=a)", "kind of group"},
    {"\\p{Klingon}", "general category"},
    {"a{1001}", "count of repeats"},
    {"((a{1000}){1000}){1000}", "too many parts"},
    {"\xff-", "not UTF-8"},
};

TEST_EACH(a_bad_pattern_is_refused_with_its_fault, MF_COUNT_OF(faults)) {
    assert_error(compile(faults[_i][0], &(mf_regex){0}), "the pattern", faults[_i][1]);
}

/* A matcher that backtracks would take 2^100000 steps. */
TEST(masks_match_what_the_threads_do) {
    static const char *const patterns[] = {"",        "a*",      "(a|b)*abb", "^a?$",
                                           "a$b|^b^", "(a*)*é.", "[^a]{2,3}", "(?i)É+a",
                                           "(|a)+$",  "(^a|b)+"};
    static const char *const letters[] = {"a", "b", "é", "\xff"};
    for (size_t i = 0; i < MF_COUNT_OF(patterns); i++) {
        mf_regex regex;
        mf_regex_masks masks;
        assert_ok(compile(patterns[i], &regex));
        ck_assert(mf_make_regex_masks(&regex, &masks));
        void *scratch = test_alloc(mf_regex_scratch_bytes(&regex), 1);
        for (size_t code = 0; code < 341; code++) { /* every text of up to four letters */
            const char *word = "";
            for (size_t rest = code; rest > 0; rest = (rest - 1) / 4)
                word = text("%s%s", word, letters[(rest - 1) % 4]);
            ck_assert_msg(mf_masks_match_all(&regex, &masks, string_of(word)) ==
                              mf_regex_matches_all(&regex, string_of(word), scratch),
                          "%s on '%s'", patterns[i], word);
        }
    }
}

TEST_EACH(long_programs_and_word_edges_have_no_masks, 2) {
    mf_regex regex;
    mf_regex_masks masks;
    assert_ok(compile(_i ? "a{64}" : "a\\b", &regex));
    ck_assert(!mf_make_regex_masks(&regex, &masks));
}

TEST(no_pattern_takes_exponential_time_or_a_deep_stack) {
    char *many = memset(test_alloc(100001, 1), 'a', 100000);
    mf_regex regex;
    assert_ok(compile("(a|aa)+(a*)*b", &regex));
    ck_assert(!mf_regex_matches_all(&regex, string_of(many),
                                    test_alloc(mf_regex_scratch_bytes(&regex), 1)));
    assert_error(compile(memset(many, '(', 100000), &regex), "nest too deeply");
}

TEST(every_character_survives_utf8_and_no_case_is_twice_as_long) {
    for (uint32_t character = 0; character <= MF_LAST_CHARACTER; character++) {
        char bytes[MF_MOST_UTF8_BYTES], other[MF_MOST_UTF8_BYTES];
        const mf_string encoded = {bytes, mf_encode_character(character, bytes)};
        const uint32_t wanted = character >> 11 == 0xD800 >> 11 ? MF_NO_CHARACTER : character;
        if (mf_previous_character(encoded, encoded.size) != wanted ||
            mf_encode_character(mf_to_lower(character), other) >= 2 * encoded.size ||
            mf_encode_character(mf_to_upper(character), other) >= 2 * encoded.size)
            ck_abort_msg("U+%X", character);
    }
}
