/* What each setting may be, and its text form. */
#include "recipe/settings.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "os.h"

enum {
    MAX_VALUES = 3
};

typedef struct rule {
    const char *name;
    const char *wanted; /* for messages */
    double least, most;
    bool whole;
    size_t several; /* how many values it takes, if not just one */
    const char *words[10];
} rule;

#define PIXEL_COUNT "a whole number from 1 to 65536", 1, MFI_LONGEST_SIDE, true

static const rule rules[MFI_KEY_COUNT] = {
    [MFI_KEY_TASK] = {"task", "classify, detect, segment, image or raw",
                      .words = {"classify", "detect", "segment", "image", "raw"}},
    [MFI_KEY_DETECTOR] =
        {"detector", "yolov5, yolov8, yolox, end-to-end, detr, rt-detr, rf-detr, yunet or boxes",
         .words = {"yolov5", "yolov8", "yolox", "end-to-end", "detr", "boxes", "rt-detr", "rf-detr",
                   "yunet"}},
    [MFI_KEY_SIZE] = {"size", "N or HEIGHTxWIDTH, from 1 to 65536", 1, MFI_LONGEST_SIDE, true, 2},
    [MFI_KEY_RESIZE] = {"resize", "crop, stretch, letterbox or fit",
                        .words = {"crop", "stretch", "letterbox", "fit"}},
    [MFI_KEY_CROP_FRACTION] = {"crop_fraction", "a number from 0.1 to 1", 0.1, 1},
    [MFI_KEY_ANCHOR] = {"anchor", "center or top-left", .words = {"center", "top-left"}},
    [MFI_KEY_PAD] = {"pad", "a whole number from 0 to 255, mean or mirror", 0, 255, true,
                     .words = {"mean", "mirror"}},
    [MFI_KEY_SHORT_SIDE] = {"short_side", PIXEL_COUNT},
    [MFI_KEY_LONG_SIDE] = {"long_side", PIXEL_COUNT},
    [MFI_KEY_MULTIPLE] = {"multiple", PIXEL_COUNT},
    [MFI_KEY_INTERPOLATION] = {"interpolation",
                               "nearest, bilinear, bicubic, lanczos or opencv-linear",
                               .words = {"nearest", "bilinear", "bicubic", "lanczos",
                                         "opencv-linear"}},
    [MFI_KEY_YUV] = {"yuv", "bt601, bt709, bt601-full or bt709-full",
                     .words = {"bt601", "bt709", "bt601-full", "bt709-full"}},
    [MFI_KEY_CHANNELS] = {"channels", "rgb or bgr", .words = {"rgb", "bgr"}},
    [MFI_KEY_SCALE] = {"scale", "a number, such as 1 or 1/255", -1e9, 1e9},
    [MFI_KEY_MEAN] = {"mean", "one number or three", -1e9, 1e9, false, 3},
    [MFI_KEY_STD] = {"std", "one positive number or three", 1e-9, 1e9, false, 3},
    [MFI_KEY_ACTIVATION] = {"activation", "auto, softmax, sigmoid or none",
                            .words = {"auto", "softmax", "sigmoid", "none"}},
    [MFI_KEY_THRESHOLD] = {"threshold", "a number from 0 to 1", 0, 1},
    [MFI_KEY_IOU] = {"iou", "a number from 0 to 1", 0, 1},
    [MFI_KEY_TOP] = {"top", "a whole number from 1", 1, 1e15, true},
    [MFI_KEY_MAX_PIXELS] = {"max_pixels", "a whole number from 1", 1, 1e12, true},
};

const char *mfi_key_name(mfi_key key) {
    return rules[key].name;
}

/* Where a setting takes numbers too, the values of its words follow them. */
static int first_word(const rule *allowed) {
    return allowed->most > 0 ? (int)allowed->most + 1 : 0;
}

const char *mfi_key_word(mfi_key key, int choice) {
    return rules[key].words[choice - first_word(&rules[key])];
}

static bool is_allowed(const rule *allowed, const double *values, size_t count) {
    if (count == 0 || (count != 1 && count != allowed->several))
        return false;
    for (size_t i = 0; i < count; i++)
        if (!(values[i] >= allowed->least && values[i] <= allowed->most) ||
            (allowed->whole && values[i] != floor(values[i])))
            return false;
    return true;
}

/* Whether the setting still needs a value. If not, the offer is not even parsed, so a flag
 * overrides an invalid value in a file. */
static bool is_unset(const mfi_source *from, mfi_key key) {
    return from->status == MINFER_OK && !from->settings[key].source;
}

static void settle(mfi_source *from, mfi_key key, const double *values, size_t count) {
    from->settings[key].source = from->name;
    for (size_t i = 0; i < MAX_VALUES; i++)
        from->settings[key].values[i] = values[i < count ? i : 0];
}

void mfi_offer_values(mfi_source *from, mfi_key key, const double *values, size_t count) {
    if (!is_unset(from, key))
        return;
    if (is_allowed(&rules[key], values, count))
        settle(from, key, values, count);
    else
        from->status = IMAGE_FAIL(INVALID, "%s must be %s", rules[key].name, rules[key].wanted);
}

static bool is_word(mfi_key key, double value) {
    return rules[key].words[0] && value >= first_word(&rules[key]);
}

void mfi_offer(mfi_source *from, mfi_key key, double value) {
    if (!is_word(key, value))
        mfi_offer_values(from, key, &value, 1);
    else if (is_unset(from, key))
        settle(from, key, &value, 1);
}

void mfi_offer_range(mfi_source *from, double scale, double mean, double std) {
    mfi_offer(from, MFI_KEY_SCALE, scale);
    mfi_offer(from, MFI_KEY_MEAN, mean);
    mfi_offer(from, MFI_KEY_STD, std);
}

/* Reads "1/255", "0.5, 0.5, 0.5", "[1, 2, 3]" or "480x640". Gives 0 for anything else. */
static size_t parse_numbers(const char *text, double *values) {
    static const char blanks[] = " \t\r\n";
    size_t count = 0;
    text += strspn(text, " \t[(");
    while (count < MAX_VALUES) {
        char *end;
        values[count] = os_parse_number(text, &end);
        if (end == text)
            return 0;
        if (*end == '/')
            values[count] /= os_parse_number(end + 1, &end);
        count++;
        if (!end[strspn(end, " \t\r\n])")])
            return count;
        text = end + strspn(end, blanks);
        if (strchr(",xX", *text))
            text++;
        else if (text == end)
            return 0;
    }
    return 0;
}

void mfi_offer_text(mfi_source *from, mfi_key key, const char *text) {
    if (!text || !is_unset(from, key))
        return;
    const rule *allowed = &rules[key];
    for (int i = 0; allowed->words[i]; i++)
        if (strcasecmp(allowed->words[i], text) == 0)
            mfi_offer(from, key, first_word(allowed) + i);
    double values[MAX_VALUES] = {0};
    const size_t count = allowed->most > 0 ? parse_numbers(text, values) : 0;
    mfi_offer_values(from, key, values, count);
    if (from->status != MINFER_OK)
        mfi_record("%s, not '%s'", minfer_image_last_error(), text);
}

void mfi_offer_json(mfi_source *from, mfi_key key, const cJSON *numbers) {
    if (!numbers || cJSON_IsNull(numbers))
        return;
    double values[MAX_VALUES] = {cJSON_GetNumberValue(numbers)}; /* NaN for a text */
    const int count = cJSON_IsArray(numbers) ? cJSON_GetArraySize(numbers) : 1;
    for (int i = 0; cJSON_IsArray(numbers) && i < count && i < MAX_VALUES; i++)
        values[i] = cJSON_GetNumberValue(cJSON_GetArrayItem(numbers, i));
    mfi_offer_values(from, key, values, count <= MAX_VALUES ? (size_t)count : 0);
}

void mfi_print_setting(byte_buffer *line, mfi_key key, const mfi_setting *setting) {
    const double *values = setting->values;
    if (is_word(key, values[0]))
        buffer_print(line, "%s%s",
                     key == MFI_KEY_ACTIVATION ? "activation "
                     : key == MFI_KEY_PAD      ? "pad "
                                               : "",
                     mfi_key_word(key, (int)values[0]));
    else if (key == MFI_KEY_SIZE)
        buffer_print(line, "%gx%g", values[0], values[1]);
    else if (key == MFI_KEY_SCALE && fabs(values[0] * 255 - 1) < 1e-6)
        buffer_print(line, "scale 1/255");
    else if (values[0] == values[1] && values[0] == values[2])
        buffer_print(line, "%s %g", rules[key].name, values[0]);
    else
        buffer_print(line, "%s %g,%g,%g", rules[key].name, values[0], values[1], values[2]);
}
