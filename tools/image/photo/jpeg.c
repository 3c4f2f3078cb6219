/* Decodes JPEG with libjpeg, which reports a failure by a long jump. */
#include <setjmp.h>
#include <stdio.h>
#include <string.h>

#include <jpeglib.h>

#include <jerror.h>

#include "photo/photo.h"

/* A reduced photo stays this many times larger than what it is resampled to. Less is quicker, but
 * blurs the result. */
static const double reduction_margin = 2.5;

enum {
    MAX_REDUCTION = 8,
    /* A limit on a progressive JPEG's scans. Encoders write about ten, and each costs a pass over
     * the image, however few bytes it has. */
    MAX_SCANS = 200,
    INKS = 4
};

typedef struct decoder {
    struct jpeg_decompress_struct jpeg;
    struct jpeg_error_mgr errors;
    struct jpeg_progress_mgr progress;
    jmp_buf escape;
} decoder;

static _Noreturn void on_error(j_common_ptr jpeg) {
    char message[JMSG_LENGTH_MAX];
    jpeg->err->format_message(jpeg, message);
    mfi_record("cannot decode the JPEG file: %s", message);
    longjmp(((decoder *)jpeg)->escape, 1);
}

/* libjpeg only warns where pixels are lost, and paints them grey. A baseline file that lacks just
 * its end marker is whole. */
static void on_message(j_common_ptr jpeg, int level) {
    decoder *state = (decoder *)jpeg;
    const int code = jpeg->err->msg_code;
    const bool may_be_whole = state->jpeg.output_width > 0 && !state->jpeg.progressive_mode;
    if (level < 0 && (code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE ||
                      code == JWRN_MUST_RESYNC || (code == JWRN_JPEG_EOF && !may_be_whole))) {
        mfi_record("the JPEG file is truncated or damaged");
        longjmp(state->escape, 1);
    }
}

static void on_progress(j_common_ptr jpeg) {
    decoder *state = (decoder *)jpeg;
    if (state->jpeg.input_scan_number > MAX_SCANS) {
        mfi_record("the JPEG file is past the limit of %d scans", MAX_SCANS);
        longjmp(state->escape, 1);
    }
}

static int read_orientation(const struct jpeg_decompress_struct *jpeg) {
    static const char xmp[] = "http://ns.adobe.com/xap/1.0/";
    int by_exif = 0, by_xmp = 0;
    for (jpeg_saved_marker_ptr marker = jpeg->marker_list; marker; marker = marker->next) {
        const size_t size = marker->data_length;
        if (!by_exif && size > 4 && !memcmp(marker->data, "Exif", 4))
            by_exif = mfi_exif_orientation(marker->data, size);
        if (!by_xmp && size > sizeof xmp && !memcmp(marker->data, xmp, sizeof xmp))
            by_xmp = mfi_xmp_orientation(marker->data, size);
    }
    return by_exif ? by_exif : by_xmp;
}

static unsigned choose_reduction(const mfi_decoding *job) {
    if (!job->resampled)
        return 1;
    const mfi_extent photo = mfi_upright_extent(job->stored, job->orientation);
    const mfi_extent wanted = job->resampled(job->context, photo);
    unsigned reduction = MAX_REDUCTION;
    while (reduction > 1 &&
           ((double)photo.width < reduction * reduction_margin * (double)wanted.width ||
            (double)photo.height < reduction * reduction_margin * (double)wanted.height))
        reduction /= 2;
    return reduction;
}

/* CMYK is stored inverted, as Adobe's programs write it: 255 is no ink. */
static void cmyk_to_rgb(const uint8_t *cmyk, uint8_t *rgb, size_t count) {
    for (size_t i = 0; i < count; i++, cmyk += INKS)
        for (size_t channel = 0; channel < MFI_RGB; channel++)
            *rgb++ = (uint8_t)((cmyk[channel] * cmyk[INKS - 1] + 127) / 255);
}

static minfer_status decode(decoder *state, mfi_decoding *job) {
    struct jpeg_decompress_struct *jpeg = &state->jpeg;
    jpeg_create_decompress(jpeg);
    jpeg->progress = &state->progress;
    jpeg_mem_src(jpeg, job->bytes, job->size);
    jpeg_save_markers(jpeg, JPEG_APP0 + 1, UINT16_MAX);
    jpeg_read_header(jpeg, TRUE);
    TRY(mfi_accept_extent(job, jpeg->image_width, jpeg->image_height));
    job->orientation = read_orientation(jpeg);

    const bool inked = jpeg->num_components == INKS;
    jpeg->out_color_space = inked ? JCS_CMYK : JCS_RGB;
    jpeg->scale_num = 1;
    jpeg->scale_denom = job->reduction = choose_reduction(job);
    jpeg_start_decompress(jpeg);
    const size_t width = jpeg->output_width;
    TRY(mfi_image_new((mfi_extent){width, jpeg->output_height}, MFI_RGB, &job->image));
    JSAMPARRAY cmyk =
        jpeg->mem->alloc_sarray((j_common_ptr)jpeg, JPOOL_IMAGE, jpeg->output_width * INKS, 1);
    while (jpeg->output_scanline < jpeg->output_height) {
        JSAMPROW row = job->image->pixels + jpeg->output_scanline * width * MFI_RGB;
        jpeg_read_scanlines(jpeg, inked ? cmyk : &row, 1);
        if (inked)
            cmyk_to_rgb(cmyk[0], row, width);
    }
    return MINFER_OK;
}

/* The state belongs to the caller, since longjmp leaves this function's own variables undefined. */
static minfer_status decode_or_escape(decoder *state, mfi_decoding *job) {
    if (setjmp(state->escape))
        return MINFER_ERROR_INVALID;
    return decode(state, job);
}

minfer_status mfi_decode_jpeg(mfi_decoding *job) {
    decoder state = {.progress.progress_monitor = on_progress};
    state.jpeg.err = jpeg_std_error(&state.errors);
    state.errors.error_exit = on_error;
    state.errors.emit_message = on_message;
    const minfer_status status = decode_or_escape(&state, job);
    jpeg_destroy_decompress(&state.jpeg);
    return status;
}
