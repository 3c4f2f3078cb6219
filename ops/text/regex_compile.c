/* Turns a pattern into a program, by recursive descent. */
#include "ops/text/regex.h"

enum {
    MOST_REPEATS = 1000, /* RE2's limit */
    MOST_INSTRUCTIONS = 100000,
    MOST_NESTING = 64, /* of groups; it bounds the stack */
    UNBOUNDED = MOST_REPEATS * 100,
};

/* In the order of flag_letters. The last of those, U for lazy repetition, changes nothing. */
enum {
    IGNORES_CASE = 1,
    MULTILINE = 2,
    DOT_TAKES_NEWLINE = 4,
    UNICODE = 8
};

static const char flag_letters[] = "imsuU";

/* After a failure the parser sees the end of the pattern, and adds nothing more. */
typedef struct compiler {
    mf_string pattern;
    size_t at;
    unsigned flags;
    bool quoting; /* between \Q and \E */
    mf_pool *pool;
    mf_buffer code, members; /* the latter are those of the class that is being read */
    size_t length, member_count;
    minfer_status status;
} compiler;

static void stop(compiler *c, minfer_status status) {
    c->status = status;
    c->at = c->pattern.size;
}

static void fail(compiler *c, const char *fault) {
    if (c->status == MINFER_OK)
        stop(c, MF_INVALID("the pattern '%.*s' has %s, near byte %zu", MF_QUOTED(c->pattern), fault,
                           c->at));
}

/* ---- Reading ---- */

static bool at_end(const compiler *c) {
    return c->at >= c->pattern.size;
}

static bool sees(const compiler *c, const char *text) {
    const size_t size = strlen(text);
    return size <= c->pattern.size - c->at && memcmp(c->pattern.text + c->at, text, size) == 0;
}

static bool skips(compiler *c, const char *text) {
    const bool seen = sees(c, text);
    c->at += seen ? strlen(text) : 0;
    return seen;
}

/* Skips the next character if it is one of these, and gives its position among them, or else -1. */
static int skip_one_of(compiler *c, const char *letters) {
    const char *found = at_end(c) ? NULL : memchr(letters, c->pattern.text[c->at], strlen(letters));
    c->at += found != NULL;
    return found ? (int)(found - letters) : -1;
}

static uint32_t read_character(compiler *c) {
    const uint32_t character = at_end(c) ? MF_NO_CHARACTER : mf_next_character(c->pattern, &c->at);
    if (character == MF_NO_CHARACTER)
        fail(c, at_end(c) ? "an unfinished group, class or escape" : "text that is not UTF-8");
    return character;
}

static mf_string read_until(compiler *c, const char *end) {
    const size_t start = c->at;
    while (c->status == MINFER_OK && !sees(c, end))
        read_character(c);
    const mf_string text = {c->pattern.text + start, c->at - start};
    skips(c, end);
    return text;
}

/* False if there is no digit. A large number stops growing beyond any character. */
static bool read_number(compiler *c, uint32_t base, size_t most_digits, uint32_t *number) {
    const char *digits = base == 8    ? "01234567"
                         : base == 10 ? "0123456789"
                                      : "0123456789abcdefABCDEF";
    size_t count = 0;
    *number = 0;
    for (int digit; count < most_digits && (digit = skip_one_of(c, digits)) >= 0; count++)
        *number = (uint32_t)mf_min(*number * base + (uint32_t)(digit < 16 ? digit : digit - 6),
                                   MF_NO_CHARACTER);
    return count > 0;
}

/* One character, which may be written as an escape. */
static uint32_t read_literal(compiler *c) {
    if (!skips(c, "\\"))
        return read_character(c);
    const int control = skip_one_of(c, "afnrtv");
    if (control >= 0)
        return (uint8_t) "\a\f\n\r\t\v"[control];
    const size_t start = c->at;
    uint32_t character;
    bool valid;
    if (skips(c, "x{")) {
        valid = read_number(c, 16, SIZE_MAX, &character) && skips(c, "}");
    } else if (skips(c, "x")) {
        valid = read_number(c, 16, 2, &character) && c->at == start + 3;
    } else if (read_number(c, 8, 3, &character)) {
        valid = character == 0 || c->at > start + 1; /* one digit would be a backreference */
    } else {
        character = read_character(c);
        valid = character < 128 && (character | 32) - 'a' >= 26 && character - '0' >= 10;
    }
    if (!valid || character > MF_LAST_CHARACTER)
        fail(c, "an escape that is not supported");
    return character;
}

/* ---- Writing ---- */

static mf_instruction *code_of(const compiler *c) {
    return c->code.data;
}

/* Opens a gap in the code. */
static bool make_room(compiler *c, size_t at, size_t count) {
    const size_t size = sizeof(mf_instruction);
    if (c->length + count > MOST_INSTRUCTIONS)
        fail(c, "too many parts");
    if (c->status != MINFER_OK)
        return false;
    const minfer_status status =
        mf_buffer_reserve(&c->code, (c->length + count) * size, c->length * size);
    if (status != MINFER_OK) {
        stop(c, status);
        return false;
    }
    memmove(code_of(c) + at + count, code_of(c) + at, (c->length - at) * size);
    c->length += count;
    return true;
}

/* `target` is a position in the code as it is with the new instruction. */
static void insert_jump(compiler *c, size_t at, mf_opcode opcode, size_t target) {
    if (make_room(c, at, 1))
        code_of(c)[at] = (mf_instruction){opcode, (int32_t)target - (int32_t)at};
}

static void add_member(compiler *c, mf_class_member member) {
    const size_t used = c->member_count * sizeof member;
    const minfer_status status = mf_buffer_reserve(&c->members, used + sizeof member, used);
    if (status == MINFER_OK)
        ((mf_class_member *)c->members.data)[c->member_count++] = member;
    else
        stop(c, status);
}

/* Adds an instruction whose class has the members that were added since the last one. */
static void emit(compiler *c, mf_opcode opcode, bool negated) {
    if (!make_room(c, c->length, 1))
        return;
    mf_class *made = MF_POOL_NEW(c->pool, mf_class, 1);
    const void *members =
        mf_pool_copy(c->pool, c->members.data, c->member_count, sizeof(mf_class_member));
    if (!made || !members) {
        stop(c, MF_NO_MEMORY());
        return;
    }
    *made = (mf_class){members, c->member_count, negated, c->flags & IGNORES_CASE};
    for (uint32_t character = 0; character < 128; character++)
        made->ascii[character / 64] |= (uint64_t)mf_class_has(made, character) << character % 64;
    code_of(c)[c->length - 1] = (mf_instruction){opcode, 0, made};
    c->member_count = 0;
}

/* ---- Classes ---- */

/* A member that has no range of its own: from 1 to 0 is empty. */
static mf_class_member member_of(const char *pairs, mf_categories categories, bool negated) {
    return (mf_class_member){1, 0, pairs, categories, negated};
}

/* \d, \s and \w, and then their opposites. */
static mf_class_member perl_class(const compiler *c, int which) {
    static const char *const pairs[] = {"09", "\t\n\f\r  ", "09AZ__az"};
    static const mf_string names[][2] = {{{"Nd", 2}}, {{"Z", 1}}, {{"L", 1}, {"N", 1}}};
    const mf_categories wider =
        mf_categories_named(names[which % 3][0]) | mf_categories_named(names[which % 3][1]);
    return member_of(pairs[which % 3], c->flags & UNICODE ? wider : 0, which >= 3);
}

/* What follows \p or \P. */
static void read_category(compiler *c, bool negated) {
    mf_string name = {c->pattern.text + c->at, !at_end(c)};
    if (skips(c, "{")) {
        negated ^= skips(c, "^");
        name = read_until(c, "}");
    } else {
        read_character(c);
    }
    const bool any = mf_same_string(name, (mf_string){"Any", 3});
    const mf_categories categories = any ? UINT32_MAX : mf_categories_named(name);
    if (!categories)
        fail(c, "a \\p that names no general category");
    add_member(c, member_of(NULL, categories, negated));
}

/* False, with nothing read, unless an escape that stands for a class comes next. */
static bool read_class_escape(compiler *c) {
    if (!skips(c, "\\"))
        return false;
    const int which = skip_one_of(c, "dswDSWpP");
    if (which >= 6)
        read_category(c, which == 7);
    else if (which >= 0)
        add_member(c, perl_class(c, which));
    else
        c->at--;
    return which >= 0;
}

/* The same for one such as [:alpha:]. */
static bool read_posix_class(compiler *c) {
    static const char classes[][2][9] = {{"alnum:]", "09AZaz"},
                                         {"alpha:]", "AZaz"},
                                         {"ascii:]", "\1\x7f"},
                                         {"blank:]", "\t\t  "},
                                         {"cntrl:]", "\1\x1f\x7f\x7f"},
                                         {"digit:]", "09"},
                                         {"graph:]", "!~"},
                                         {"lower:]", "az"},
                                         {"print:]", " ~"},
                                         {"punct:]", "!/:@[`{~"},
                                         {"space:]", "\t\r  "},
                                         {"upper:]", "AZ"},
                                         {"word:]", "09AZ__az"},
                                         {"xdigit:]", "09AFaf"}};
    const size_t start = c->at;
    if (!skips(c, "[:"))
        return false;
    const bool negated = skips(c, "^");
    for (size_t i = 0; i < MF_COUNT_OF(classes); i++) {
        if (skips(c, classes[i][0])) {
            mf_class_member member = member_of(classes[i][1], 0, negated);
            if (classes[i][1][0] == 1) /* a string cannot list NUL, which these have too */
                member.first = 0;
            add_member(c, member);
            return true;
        }
    }
    c->at = start;
    return false;
}

/* What follows the opening bracket. A closing one at the very start is a member. */
static void read_class(compiler *c) {
    const bool negated = skips(c, "^");
    do {
        if (read_posix_class(c) || read_class_escape(c))
            continue;
        const uint32_t first = read_literal(c);
        const uint32_t last = !sees(c, "-]") && skips(c, "-") ? read_literal(c) : first;
        if (last < first)
            fail(c, "a range that runs backwards");
        add_member(c, (mf_class_member){first, last});
    } while (c->status == MINFER_OK && !skips(c, "]"));
    emit(c, MF_TAKE, negated);
}

/* ---- Repetition ---- */

/* Reads *, +, ?, {n}, {n,} or {n,m}. Any other brace is a literal. */
static bool read_repetition(compiler *c, uint32_t *least, uint32_t *most) {
    const size_t start = c->at;
    const int which = skip_one_of(c, "*+?{");
    *least = which == 1;
    *most = which == 2 ? 1 : UNBOUNDED;
    if (which != 3)
        return which >= 0;
    const bool counted = read_number(c, 10, SIZE_MAX, least), open = skips(c, ",");
    const bool bounded = open && read_number(c, 10, SIZE_MAX, most);
    if (!counted || !skips(c, "}")) {
        c->at = start;
        return false;
    }
    if (*least > MOST_REPEATS || (bounded && (*most > MOST_REPEATS || *most < *least)))
        fail(c, "a count of repeats that is out of range");
    *most = bounded ? *most : open ? UNBOUNDED : *least;
    return true;
}

/* Repeats the code from `start` on: x{2,4} is xxx?x?, x{2,} is xx+, and x* is (x+)?. */
static void repeat(compiler *c, size_t start, uint32_t least, uint32_t most) {
    const size_t length = c->length - start, copies = most == UNBOUNDED ? mf_max(least, 1) : most;
    size_t last = start; /* where the latest copy is */
    if (copies == 0)
        c->length = start;
    for (size_t copy = 0; copy < copies && length > 0 && c->status == MINFER_OK; copy++) {
        if (copy > 0 && make_room(c, c->length, length)) {
            memcpy(code_of(c) + c->length - length, code_of(c) + last,
                   length * sizeof(mf_instruction));
            last = c->length - length;
        }
        if (most == UNBOUNDED && copy + 1 == copies)
            insert_jump(c, c->length, MF_FORK, last);
        if (copy >= least)
            insert_jump(c, last++, MF_FORK, c->length + 1);
    }
}

/* ---- Groups and alternatives ---- */

static void read_alternatives(compiler *c, int depth);

/* What follows "(?". False if it only sets flags for the rest of the group around it. */
static bool read_group_options(compiler *c) {
    if (!sees(c, "<=") && !sees(c, "<!") && (skips(c, "P<") || skips(c, "<"))) {
        read_until(c, ">");
        return true;
    }
    for (int flag; (flag = skip_one_of(c, flag_letters)) >= 0;)
        c->flags |= 1U << flag;
    if (skips(c, "-"))
        for (int flag; (flag = skip_one_of(c, flag_letters)) >= 0;)
            c->flags &= ~(1U << flag);
    const int end = skip_one_of(c, ":)");
    if (end < 0)
        fail(c, "a kind of group that is not supported");
    return end == 0;
}

static void read_group(compiler *c, int depth) {
    const unsigned outer = c->flags;
    if (depth == MOST_NESTING)
        fail(c, "groups that nest too deeply");
    if (c->status != MINFER_OK || (skips(c, "?") && !read_group_options(c)))
        return;
    read_alternatives(c, depth + 1);
    if (!skips(c, ")"))
        fail(c, "a group that is not closed");
    c->flags = outer;
}

static void take_character(compiler *c, uint32_t character) {
    add_member(c, (mf_class_member){character, character});
    if (c->flags & IGNORES_CASE)
        add_member(c, (mf_class_member){mf_to_upper(character), mf_to_upper(character)});
    emit(c, MF_TAKE, false);
}

static void read_atom(compiler *c, int depth) {
    const bool lines = c->flags & MULTILINE;
    uint32_t least, most;
    if (c->quoting) {
        take_character(c, read_character(c));
    } else if (read_repetition(c, &least, &most)) {
        fail(c, "a repetition of nothing");
    } else if (skips(c, "(")) {
        read_group(c, depth);
    } else if (skips(c, "[")) {
        read_class(c);
    } else if (skips(c, ".")) {
        add_member(c, member_of(c->flags & DOT_TAKES_NEWLINE ? NULL : "\n\n", 0, false));
        emit(c, MF_TAKE, true);
    } else if (skips(c, "^")) {
        emit(c, lines ? MF_AT_LINE_START : MF_AT_TEXT_START, false);
    } else if (skips(c, "$")) {
        emit(c, lines ? MF_AT_LINE_END : MF_AT_TEXT_END, false);
    } else if (sees(c, "\\A") || sees(c, "\\z")) {
        emit(c, sees(c, "\\A") ? MF_AT_TEXT_START : MF_AT_TEXT_END, false);
        c->at = mf_min(c->at + 2, c->pattern.size);
    } else if (sees(c, "\\b") || sees(c, "\\B")) {
        add_member(c, perl_class(c, 2));
        emit(c, sees(c, "\\b") ? MF_AT_WORD_EDGE : MF_OFF_WORD_EDGE, false);
        c->at = mf_min(c->at + 2, c->pattern.size);
    } else if (skips(c, "\\Q")) {
        c->quoting = true;
    } else if (read_class_escape(c)) {
        emit(c, MF_TAKE, false);
    } else {
        take_character(c, read_literal(c));
    }
    c->quoting = c->quoting && !skips(c, "\\E");
}

static void read_sequence(compiler *c, int depth) {
    while (!at_end(c) && (c->quoting || !(sees(c, "|") || sees(c, ")")))) {
        const size_t start = c->length;
        read_atom(c, depth);
        uint32_t least, most;
        if (!c->quoting && read_repetition(c, &least, &most)) {
            repeat(c, start, least, most);
            skips(c, "?");
        }
    }
}

/* Each alternative but the last gets a fork to the next in front, and a jump to the end behind.
 * Until the end is known, those jumps lead to one another. */
static void read_alternatives(compiler *c, int depth) {
    size_t start = c->length, pending = 0;
    for (read_sequence(c, depth); skips(c, "|"); read_sequence(c, depth)) {
        insert_jump(c, start, MF_FORK, c->length + 2);
        insert_jump(c, c->length, MF_JUMP, pending);
        start = c->length;
        pending = start - 1;
    }
    while (pending > 0 && c->status == MINFER_OK) {
        mf_instruction *jump = &code_of(c)[pending];
        const size_t earlier = pending + (size_t)jump->jump;
        jump->jump = (int32_t)(c->length - pending);
        pending = earlier;
    }
}

minfer_status mf_compile_regex(mf_string pattern, mf_pool *pool, mf_regex *regex) {
    compiler c = {.pattern = pattern, .pool = pool};
    read_alternatives(&c, 0);
    if (!at_end(&c))
        fail(&c, "a ) that closes no group");
    emit(&c, MF_ACCEPT, false);
    *regex = (mf_regex){NULL, c.length};
    if (c.status == MINFER_OK)
        regex->program = mf_pool_copy(pool, c.code.data, c.length, sizeof(mf_instruction));
    mf_buffer_release(&c.code);
    mf_buffer_release(&c.members);
    MF_TRY(c.status);
    return regex->program ? MINFER_OK : MF_NO_MEMORY();
}
