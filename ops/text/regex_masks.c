/* Matches a short regular expression with all of its threads in the bits of one word. */
#include "ops/text/regex.h"

static uint64_t bit(size_t index) {
    return (uint64_t)1 << index;
}

/* The instructions that a thread at `from` reaches without taking a character. */
static uint64_t closure(const mf_regex *regex, size_t from, bool at_start, bool at_end) {
    uint64_t reached = bit(from);
    for (uint64_t done = 0; done != reached;) {
        const size_t index = (size_t)__builtin_ctzll(reached & ~done);
        const mf_instruction *instruction = &regex->program[index];
        const mf_opcode opcode = instruction->opcode;
        done |= bit(index);
        if (opcode == MF_FORK || (opcode == MF_AT_TEXT_START && at_start) ||
            (opcode == MF_AT_TEXT_END && at_end))
            reached |= bit(index + 1);
        if (opcode == MF_FORK || opcode == MF_JUMP)
            reached |= bit(index + (size_t)instruction->jump);
    }
    return reached;
}

bool mf_make_regex_masks(const mf_regex *regex, mf_regex_masks *masks) {
    if (regex->length > MF_COUNT_OF(masks->next))
        return false;
    uint64_t takes = 0, accepts = 0;
    for (size_t i = 0; i < regex->length; i++) {
        const mf_opcode opcode = regex->program[i].opcode;
        if (opcode > MF_AT_TEXT_END)
            return false;
        takes |= opcode == MF_TAKE ? bit(i) : 0;
        accepts |= opcode == MF_ACCEPT ? bit(i) : 0;
    }
    *masks = (mf_regex_masks){.first = closure(regex, 0, true, false) & takes,
                              .matches_empty = (closure(regex, 0, true, true) & accepts) != 0};
    for (size_t i = 0; i < regex->length; i++) {
        if (!(takes & bit(i)))
            continue;
        masks->next[i] = closure(regex, i + 1, false, false) & takes;
        masks->last |= closure(regex, i + 1, false, true) & accepts ? bit(i) : 0;
        for (size_t c = 0; c < MF_COUNT_OF(masks->takers); c++)
            masks->takers[c] |= (regex->program[i].characters->ascii[c / 64] >> c % 64 & 1) << i;
    }
    return true;
}

static uint64_t takers_among(const mf_regex *regex, uint64_t threads, uint32_t character) {
    uint64_t takers = 0;
    for (; threads; threads &= threads - 1) {
        const size_t index = (size_t)__builtin_ctzll(threads);
        takers |= mf_class_has(regex->program[index].characters, character) ? bit(index) : 0;
    }
    return takers;
}

bool mf_masks_match_all(const mf_regex *regex, const mf_regex_masks *masks, mf_string text) {
    uint64_t threads = masks->first;
    for (size_t at = 0; at < text.size && threads;) {
        const uint8_t byte = (uint8_t)text.text[at];
        uint64_t takers;
        if (byte < MF_COUNT_OF(masks->takers)) {
            takers = threads & masks->takers[byte];
            at++;
        } else {
            takers = takers_among(regex, threads, mf_next_character(text, &at));
        }
        if (at == text.size)
            return (takers & masks->last) != 0;
        for (threads = 0; takers; takers &= takers - 1)
            threads |= masks->next[__builtin_ctzll(takers)];
    }
    return text.size == 0 && masks->matches_empty;
}
