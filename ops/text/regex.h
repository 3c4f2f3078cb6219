/* Regular expressions over UTF-8, in RE2's syntax.
 *
 * A pattern becomes a program for Thompson's automaton, which follows all ways through it at once,
 * so a match takes time in proportion to the text. Nothing is captured, and the longest match wins,
 * so lazy repetition is the same as greedy. Beyond RE2, the flag (?u) gives \w, \d, \s and \b their
 * Unicode meaning, as in Python. */
#ifndef MF_OPS_TEXT_REGEX_H
#define MF_OPS_TEXT_REGEX_H

#include "ops/text/unicode.h"

/* A member of a class: the characters that lie in any of the ranges or categories, or all others.
 */
typedef struct mf_class_member {
    uint32_t first, last;
    const char *pairs; /* more ranges, of ASCII: "09af" */
    mf_categories categories;
    bool negated;
} mf_class_member;

typedef struct mf_class {
    const mf_class_member *members;
    size_t count;
    bool negated, ignores_case;
    uint64_t ascii[2]; /* the answer for each of the first 128 characters */
} mf_class;

typedef enum mf_opcode {
    MF_TAKE, /* a character of the class */
    MF_JUMP,
    MF_FORK, /* go on, and also jump */
    MF_ACCEPT,
    /* The rest go on only at such a place. A word is made of the class's characters. */
    MF_AT_TEXT_START,
    MF_AT_TEXT_END,
    MF_AT_LINE_START,
    MF_AT_LINE_END,
    MF_AT_WORD_EDGE,
    MF_OFF_WORD_EDGE,
} mf_opcode;

typedef struct mf_instruction {
    mf_opcode opcode;
    int32_t jump; /* from this instruction, so that code can be moved and copied */
    const mf_class *characters;
} mf_instruction;

typedef struct mf_regex {
    const mf_instruction *program;
    size_t length;
} mf_regex;

minfer_status mf_compile_regex(mf_string pattern, mf_pool *pool, mf_regex *regex);

/* Whether the class has the character. It does not read `ascii`. */
bool mf_class_has(const mf_class *characters, uint32_t character);

/* The scratch memory of a match. It may hold anything, but should have been written once. */
size_t mf_regex_scratch_bytes(const mf_regex *regex);
/* Finds the leftmost match from byte `from` on, and of those the longest. */
bool mf_regex_search(const mf_regex *regex, mf_string text, size_t from, void *scratch,
                     mf_range *match);
bool mf_regex_matches_all(const mf_regex *regex, mf_string text, void *scratch);

/* A quicker way to match a whole text, for a program of up to 64 instructions whose only assertions
 * are the ends of the text. A set of threads is then a word, with a bit for each MF_TAKE. */
typedef struct mf_regex_masks {
    uint64_t first;       /* the threads at the start */
    uint64_t next[64];    /* those that follow each one, once it has taken a character */
    uint64_t last;        /* those that may take the last character */
    uint64_t takers[128]; /* those that take each ASCII character */
    bool matches_empty;
} mf_regex_masks;

/* False if the program is not of that kind. */
bool mf_make_regex_masks(const mf_regex *regex, mf_regex_masks *masks);
bool mf_masks_match_all(const mf_regex *regex, const mf_regex_masks *masks, mf_string text);

#endif
