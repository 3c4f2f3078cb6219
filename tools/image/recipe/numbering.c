/* Label files whose lines have class numbers: "3 cat", "3: cat" or "cat,3", in any order. A name
 * may start with a number too, as "5 euro" and "50 km/h" do, so the numbers as a whole must tell.
 */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "recipe/labels.h"

static const char digits[] = "0123456789", marks[] = ",:;=\t";

typedef struct numbered_line {
    size_t number;
    const char *name;
    size_t length;
    bool is_marked; /* more than a space divides the two */
} numbered_line;

static bool number_first(const char *line, numbered_line *to) {
    const char *end = line + strspn(line, digits);
    const size_t dot = *end && strchr(".)", *end), gap = mfi_gap_size(end + dot, marks);
    *to = (numbered_line){strtoul(line, NULL, 10), end + dot + gap, strlen(end + dot + gap),
                          .is_marked = dot || strcspn(end, marks) < gap};
    return end > line && gap > 0 && to->length > 0;
}

static bool number_last(const char *line, numbered_line *to) {
    const char *number = strchr(line, '\0');
    while (number > line && isdigit((unsigned char)number[-1]))
        number--;
    const char *end = number;
    while (end > line && (end[-1] == ' ' || strchr(marks, end[-1])))
        end--;
    *to = (numbered_line){strtoul(number, NULL, 10), line, (size_t)(end - line), true};
    return *number && end > line && strpbrk(end, marks);
}

typedef bool line_reader(const char *line, numbered_line *to);

/* What the lines' numbers are like. Blank lines do not count. */
typedef struct numbering {
    size_t count, least, most; /* the count is 0 unless every line has a number */
    bool ascends, is_marked;
} numbering;

static numbering survey(const mfi_labels *labels, line_reader *read) {
    numbering found = {.least = SIZE_MAX, .ascends = true, .is_marked = true};
    for (size_t i = 0; i < labels->count; i++) {
        numbered_line line;
        if (!labels->names[i])
            continue;
        if (!read(labels->names[i], &line) || line.number >= MFI_MAX_LABELS)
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
    mfi_labels ordered = {mfi_allocate(count, sizeof(char *)), count, labels->source};
    if (!ordered.names)
        return OUT_OF_MEMORY();
    for (size_t i = 0; i < labels->count; i++) {
        numbered_line line;
        if (!labels->names[i] || !read(labels->names[i], &line))
            continue;
        char *name = strndup(line.name, line.length);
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
