/* Label files that are tables, as spreadsheets and pandas save them. One column has the names,
 * another may have the class numbers, and the rest are left out. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "buffer.h"
#include "recipe/labels.h"

enum {
    MAX_TITLE_ROWS = 8, /* above the header, such as Excel's "sep=;" */
    /* Without a header, "3,cat" is a numbered line, and numbering.c reads it. */
    LEAST_BARE_COLUMNS = 3
};

#define NO_COLUMN SIZE_MAX

/* Headings in lower case and without their other characters, the likeliest first. */
static const char *const name_headings[] = {"displayname", "commonname", "classname", "labelname",
                                            "name",        "names",      "label",     "labels",
                                            "class",       "classes",    "category",  NULL};
static const char *const number_headings[] = {
    "classid", "classindex", "classidx", "labelid", "index",      "idx", "id",
    "number",  "no",         "label",    "class",   "categoryid", "",    NULL};

/* ---- Cells ---- */

typedef struct row {
    size_t first, count; /* among the table's cells */
} row;

typedef struct table {
    char *text;        /* the cells, each with a zero after it */
    byte_buffer cells; /* a pointer to each */
    byte_buffer rows;  /* those that are not blank */
    size_t row_count;
} table;

static size_t width_of(const table *from, size_t index) {
    return ((const row *)from->rows.bytes)[index].count;
}

static const char *cell_at(const table *from, size_t index, size_t column) {
    const row cells = ((const row *)from->rows.bytes)[index];
    return column < cells.count ? ((char **)from->cells.bytes)[cells.first + column] : "";
}

/* Copies a cell without its quotes and the blanks around it, and moves to what ends it. */
static char *take_cell(const char **text, char separator, char *to) {
    const char *at = *text + strspn(*text, " ");
    char *end = to;
    bool is_quoted = *at == '"';
    for (at += is_quoted; *at && (is_quoted || (*at != separator && !strchr("\r\n", *at))); at++) {
        if (is_quoted && at[0] == '"' && at[1] != '"') {
            is_quoted = false;
            continue;
        }
        at += is_quoted && *at == '"';
        *end++ = *at;
    }
    *end = '\0';
    *text = at;
    mfi_trim_end(to, "");
    return to + mfi_gap_size(to, "");
}

static minfer_status split(const char *text, char separator, table *to) {
    char *unused = to->text = mfi_allocate(strlen(text) + 2, 1);
    while (unused && *text) {
        row cells = {to->cells.size / sizeof(char *)};
        bool is_blank = true;
        for (bool has_more = true; has_more; cells.count++) {
            char *cell = take_cell(&text, separator, unused);
            buffer_append(&to->cells, &cell, sizeof cell);
            is_blank &= !*cell;
            unused = strchr(cell, '\0') + 1;
            has_more = *text == separator;
            text += *text != '\0';
        }
        if (!is_blank)
            buffer_append(&to->rows, &cells, sizeof cells);
    }
    to->row_count = to->rows.size / sizeof(row);
    return unused && !to->cells.failed && !to->rows.failed ? MINFER_OK : OUT_OF_MEMORY();
}

/* ---- Which columns are which ---- */

typedef struct layout {
    size_t first_row, names, numbers;
    bool is_guessed; /* another column has text too, and no heading decides */
} layout;

/* A spreadsheet may give a number a ".0". */
static bool is_whole(const char *cell) {
    const size_t length = strspn(cell, "0123456789");
    return length > 0 && (!cell[length] || strcmp(cell + length, ".0") == 0);
}

static bool is_text(const char *cell) {
    return *cell && !is_whole(cell) && !mfi_is_wordnet_number(cell);
}

static size_t count_cells(const table *from, size_t first_row, size_t column,
                          bool (*counts)(const char *cell)) {
    size_t count = 0;
    for (size_t i = first_row; i < from->row_count; i++)
        count += counts(cell_at(from, i, column));
    return count;
}

static bool holds_numbers(const table *from, size_t first_row, size_t column) {
    return count_cells(from, first_row, column, is_whole) == from->row_count - first_row;
}

/* "Class ID" and "class_id" are both "classid". */
static bool is_heading(const char *cell, const char *heading) {
    for (; *cell; cell++)
        if (!strchr(" _-.#", *cell) && tolower((unsigned char)*cell) != *heading++)
            return false;
    return !*heading;
}

bool mfi_is_name_heading(const char *text) {
    for (const char *const *heading = name_headings; text && *heading; heading++)
        if (is_heading(text, *heading))
            return true;
    return false;
}

static size_t find_column(const table *from, size_t header, const char *const *headings,
                          bool of_numbers) {
    for (; *headings; headings++)
        for (size_t column = 0; column < width_of(from, header); column++)
            if (is_heading(cell_at(from, header, column), *headings) &&
                (of_numbers ? holds_numbers(from, header + 1, column)
                            : count_cells(from, header + 1, column, is_text) > 0))
                return column;
    return NO_COLUMN;
}

/* If a row is wider than the header, its name has a separator and no quotes. */
static bool has_header(const table *from, size_t header, layout *found) {
    bool fits = width_of(from, header) > 1;
    for (size_t column = 0; column < width_of(from, header); column++)
        fits &= !is_whole(cell_at(from, header, column));
    for (size_t i = header + 1; i < from->row_count; i++)
        fits &= width_of(from, i) > 1 && width_of(from, i) <= width_of(from, header);
    if (fits)
        *found = (layout){header + 1, find_column(from, header, name_headings, false),
                          find_column(from, header, number_headings, true)};
    return fits && found->names != NO_COLUMN;
}

/* With no heading that is known, only rows of one width and a column of numbers show a table. The
 * first column of text is then taken for the names. */
static bool has_bare_columns(const table *from, layout *found) {
    const size_t width = from->row_count > 1 ? width_of(from, 0) : 0;
    for (size_t i = 1; i < from->row_count; i++)
        if (width < LEAST_BARE_COLUMNS || width_of(from, i) != width)
            return false;
    *found = (layout){.names = NO_COLUMN, .numbers = NO_COLUMN};
    for (size_t column = width; column-- > 0;)
        found->numbers = holds_numbers(from, 1, column) ? column : found->numbers;
    if (found->numbers == NO_COLUMN)
        return false;
    found->first_row = !is_whole(cell_at(from, 0, found->numbers));
    for (size_t column = width; column-- > 0;)
        if (count_cells(from, found->first_row, column, is_text) > 0) {
            found->is_guessed = found->names != NO_COLUMN;
            found->names = column;
        }
    return found->names != NO_COLUMN;
}

static bool find_layout(const table *from, layout *found) {
    for (size_t header = 0; header <= MAX_TITLE_ROWS && header + 1 < from->row_count; header++)
        if (has_header(from, header, found))
            return true;
    return has_bare_columns(from, found);
}

/* ---- The labels ---- */

static minfer_status copy_columns(const table *from, layout columns, mfi_labels *labels) {
    TRY(mfi_reserve_labels(labels, from->row_count - columns.first_row));
    for (size_t i = 0; i < labels->count; i++)
        TRY(mfi_set_label(labels, i, cell_at(from, columns.first_row + i, columns.names)));
    labels->guessed_column = columns.is_guessed ? columns.names + 1 : 0;
    if (columns.numbers == NO_COLUMN)
        return MINFER_OK;
    labels->numbers = mfi_allocate(labels->count, sizeof *labels->numbers);
    if (!labels->numbers) {
        mfi_labels_free(labels);
        return OUT_OF_MEMORY();
    }
    for (size_t i = 0; i < labels->count; i++)
        labels->numbers[i] =
            strtoul(cell_at(from, columns.first_row + i, columns.numbers), NULL, 10);
    labels->are_lines = true;
    return MINFER_OK;
}

minfer_status mfi_labels_from_table(const char *text, mfi_labels *labels) {
    minfer_status status = MINFER_OK;
    for (const char *separator = "\t;,"; *separator && status == MINFER_OK && labels->count == 0;
         separator++) {
        table cells = {0};
        layout columns;
        status = split(text, *separator, &cells);
        if (status == MINFER_OK && find_layout(&cells, &columns))
            status = copy_columns(&cells, columns, labels);
        free(cells.text);
        free(cells.cells.bytes);
        free(cells.rows.bytes);
    }
    return status;
}
