/* Decodes binary PPM and PGM. After "P6" or "P5" come the width, the height and the level of white
 * as text, one blank, and the samples. Those have two bytes each if white is above 255. */
#include <ctype.h>
#include <string.h>

#include "photo/photo.h"

/* Reads a number, past any blanks and comments, and one blank after it. Gives 0 if there is none.
 */
static uint32_t read_number(const uint8_t **at, const uint8_t *end) {
    for (bool in_comment = false; *at < end && (in_comment || isspace(**at) || **at == '#'); ++*at)
        in_comment = **at == '#' || (in_comment && **at != '\n' && **at != '\r');
    uint32_t number = 0;
    for (; *at < end && isdigit(**at) && number < UINT32_MAX / 10; ++*at)
        number = number * 10 + (uint32_t)(**at - '0');
    return *at < end && isspace(*(*at)++) ? number : 0;
}

minfer_status mfi_decode_netpbm(mfi_decoding *job) {
    const uint8_t *samples = job->bytes + 2, *end = job->bytes + job->size;
    const uint32_t width = read_number(&samples, end), height = read_number(&samples, end);
    const uint32_t white = read_number(&samples, end);
    if (width == 0 || height == 0 || white == 0 || white > UINT16_MAX)
        return mfi_damaged(job);
    /* A header with Windows' line ends has two blanks at its end too. */
    samples +=
        samples < end && !memcmp(job->bytes + 2, "\r\n", 2) && !memcmp(samples - 1, "\r\n", 2);
    TRY(mfi_accept_extent(job, width, height));
    const size_t channels = job->bytes[1] == '6' ? MFI_RGB : 1, bytes = white > UINT8_MAX ? 2 : 1;
    const size_t count = (size_t)width * height;
    if ((size_t)(end - samples) / (channels * bytes) < count)
        return mfi_damaged(job);
    TRY(mfi_image_new(job->stored, MFI_RGB, &job->image));
    uint8_t *to = job->image->pixels;
    if (channels == MFI_RGB && white == UINT8_MAX) {
        memcpy(to, samples, count * MFI_RGB);
        return MINFER_OK;
    }
    for (size_t i = 0; i < count * MFI_RGB; i++) {
        const uint8_t *at = samples + (channels == 1 ? i / MFI_RGB : i) * bytes;
        const uint32_t level = bytes == 2 ? (uint32_t)at[0] << 8 | at[1] : at[0];
        to[i] = (uint8_t)(level < white ? (level * UINT8_MAX + white / 2) / white : UINT8_MAX);
    }
    return MINFER_OK;
}
