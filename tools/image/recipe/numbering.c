/* Label files whose lines have class numbers: "3 cat", "3: cat" or "cat,3", in any order. A name
 * may start with a number too, as "5 euro" and "50 km/h" do, so the numbers as a whole must tell.
 */
#include <stdlib.h>
#include <string.h>

#include "recipe/labels.h"

static const char digits[] = "0123456789", marks[] = ",:;=\t";

typedef struct numbered_line {
    size_t number;
    const char *name, *end;
    bool is_marked; /* more than a space divides the two */
    bool is_cell;   /* of a table, whose quotes are gone already */
} numbered_line;

/* A spreadsheet may quote the number, give it a ".0", and end the row with empty cells. */
static bool number_first(const char *line, numbered_line *to) {
    const bool is_quoted = *line == '"';
    const char *number = line + is_quoted, *at = number + strspn(number, digits);
    if (at == number)
        return false;
    at += !strncmp(at, ".0,", 3) || !strncmp(at, ".0;", 3) ? 2 : is_quoted && *at == '"';
    const bool has_dot = *at == '.' || *at == ')';
    const char *gap = at + has_dot, *mark = gap + mfi_gap_size(gap, "");
    const bool has_mark = *mark && strchr(marks, *mark) && mark[1]; /* or it is the name */
    const char *name = has_mark ? mark + 1 + mfi_gap_size(mark + 1, "") : mark;
    *to = (numbered_line){strtoul(number, NULL, 10), name, strchr(name, '\0'),
                          has_dot || has_mark || *gap == '\t'};
    while (has_mark && to->end > name + 1 && to->end[-1] == *mark)
        to->end--;
    return name > gap && *name;
}

static const char *before_any(const char *line, const char *at, const char *characters) {
    while (at > line && strchr(characters, at[-1]))
        at--;
    return at;
}

static bool number_last(const char *line, numbered_line *to) {
    const char *end = before_any(line, strchr(line, '\0'), "\""),
               *number = before_any(line, end, digits);
    const char *mark = before_any(line, number, "\" ");
    if (number == end || mark < line + 2 || !strchr(marks, mark[-1]))
        return false;
    *to =
        (numbered_line){strtoul(number, NULL, 10), line, before_any(line + 1, mark - 1, " "), true};
    return true;
}

/* Without the quotes of CSV, for the caller to free. */
static char *copy_name(numbered_line line) {
    const bool is_quoted = line.is_marked && !line.is_cell && line.end > line.name + 2 &&
                           *line.name == '"' && line.end[-1] == '"';
    char *name = mfi_allocate((size_t)(line.end - line.name) + 1, 1), *to = name;
    for (const char *at = line.name + is_quoted; name && at < line.end - is_quoted; at++) {
        *to++ = *at;
        at += is_quoted && at[0] == '"' && at[1] == '"';
    }
    return name;
}

typedef bool line_reader(const char *line, numbered_line *to);

static bool read_line(const mfi_labels *labels, size_t index, line_reader *read,
                      numbered_line *to) {
    const char *name = labels->names[index] ? labels->names[index] : "";
    if (!labels->numbers)
        return read(name, to);
    *to = (numbered_line){labels->numbers[index], name, strchr(name, '\0'), true, true};
    return true;
}

/* A row of empty cells, or a header that table.c does not know, such as "Nr;Klasse". */
static bool is_spare(const mfi_labels *labels, size_t index) {
    const char *line = labels->names[index];
    return !labels->numbers && (!line || !line[strspn(line, ",;")] ||
                                (index == 0 && strpbrk(line, ",;\t") && !strpbrk(line, digits)));
}

/* What the numbers of the other lines are like. */
typedef struct numbering {
    size_t count, least, most; /* the count is 0 unless every line has a number */
    bool ascends, is_marked;
} numbering;

static numbering survey(const mfi_labels *labels, line_reader *read) {
    numbering found = {.least = SIZE_MAX, .ascends = true, .is_marked = true};
    for (size_t i = 0; i < labels->count; i++) {
        numbered_line line;
        if (is_spare(labels, i))
            continue;
        if (!read_line(labels, i, read, &line) || line.number >= MFI_MAX_LABELS)
            return (numbering){.ascends = true};
        found.ascends &= found.count++ == 0 || line.number >= found.most;
        found.is_marked &= line.is_marked;
        found.least = line.number < found.least ? line.number : found.least;
        found.most = line.number > found.most ? line.number : found.most;
    }
    return found;
}

/* If two lines have one number, the labels stay as they are. */
static minfer_status reorder(mfi_labels *labels, line_reader *read, size_t first, size_t count) {
    mfi_labels ordered = {mfi_allocate(count, sizeof(char *)), count, labels->source,
                          .guessed_column = labels->guessed_column};
    if (!ordered.names)
        return OUT_OF_MEMORY();
    for (size_t i = 0; i < labels->count; i++) {
        numbered_line line;
        if (is_spare(labels, i) || !read_line(labels, i, read, &line))
            continue;
        char *name = copy_name(line);
        const bool is_twice = ordered.names[line.number - first] != NULL;
        const minfer_status status =
            name ? mfi_set_label(&ordered, line.number - first, name) : OUT_OF_MEMORY();
        free(name);
        if (status != MINFER_OK || is_twice) {
            mfi_labels_free(&ordered);
            labels->has_unused_numbers = true;
            return status;
        }
    }
    mfi_labels_free(labels);
    *labels = ordered;
    return MINFER_OK;
}

minfer_status mfi_labels_follow_numbers(mfi_labels *labels, size_t classes) {
    if (!labels->are_lines)
        return MINFER_OK;
    line_reader *read = survey(labels, number_first).count > 0 ? number_first : number_last;
    const numbering found = survey(labels, read);
    if (found.count == 0)
        return MINFER_OK;
    const bool has_gaps = found.most - found.least + 1 > found.count;
    if (!has_gaps && (found.least == 0 || (found.least == 1 && found.is_marked)))
        return reorder(labels, read, found.least, found.most + 1 - found.least);
    /* COCO's 80 names are often numbered up to 90. */
    if (classes != labels->count && found.most + 1 == classes &&
        (found.least <= 1 || found.is_marked))
        return reorder(labels, read, 0, classes);
    labels->has_unused_numbers = !found.ascends;
    return MINFER_OK;
}
