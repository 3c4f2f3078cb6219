/* Finds the word that a mistyped one was meant to be. */
#ifndef CLI_SPELLING_H
#define CLI_SPELLING_H

#include <stddef.h>

/* Start with only `typed` set, and offer each word that would be right. */
typedef struct suggestion {
    const char *typed;
    const char *word; /* the first of the nearest so far; null while none is near */
    size_t distance;
} suggestion;

void offer_word(suggestion *best, const char *word);

#endif
