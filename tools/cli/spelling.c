/* Finds the word that a mistyped one was meant to be. */
#include "spelling.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "text.h"

static size_t least_of(size_t one, size_t other) {
    return one < other ? one : other;
}

/* The edits from one word to the other: a letter added, left out or changed, or two swapped. */
static size_t edit_distance(const char *typed, const char *word) {
    const size_t rows = strlen(typed) + 1, columns = strlen(word) + 1;
    size_t *table = allocate(rows * columns, sizeof *table), edits = 0;
    for (size_t i = 0; i < rows; i++) {
        for (size_t j = 0; j < columns; j++) {
            size_t *cell = table + i * columns + j; /* for the first i and the first j letters */
            edits = i + j;
            if (i > 0 && j > 0) {
                const bool differ = tolower((unsigned char)typed[i - 1]) != word[j - 1];
                edits = least_of(*(cell - 1), *(cell - columns)) + 1;
                edits = least_of(edits, *(cell - columns - 1) + differ);
            }
            if (i > 1 && j > 1 && typed[i - 1] == word[j - 2] && typed[i - 2] == word[j - 1])
                edits = least_of(edits, *(cell - 2 * columns - 2) + 1);
            *cell = edits;
        }
    }
    free(table);
    return edits;
}

void offer_word(suggestion *best, const char *word) {
    const size_t distance = edit_distance(best->typed, word);
    /* Near is one edit in three letters, or the word with more around it, as in "num-threads". */
    const bool near =
        3 * distance <= strlen(best->typed) || (strlen(word) > 3 && strstr(best->typed, word));
    if (near && (!best->word || distance < best->distance))
        *best = (suggestion){best->typed, word, distance};
}
