/* The image processors of Hugging Face's transformers, as their JSON files describe them. */
#ifndef IMAGE_PROCESSOR_H
#define IMAGE_PROCESSOR_H

#include "recipe/recipe.h"

/* Null where the key is missing, or has the value null. */
static inline const cJSON *mfi_field(const cJSON *object, const char *key) {
    const cJSON *item = cJSON_GetObjectItemCaseSensitive(object, key);
    return cJSON_IsNull(item) ? NULL : item;
}
/* NaN unless it is a number. */
static inline double mfi_number_field(const cJSON *object, const char *key) {
    return cJSON_GetNumberValue(mfi_field(object, key));
}
static inline bool mfi_is_on(const cJSON *object, const char *key) {
    return cJSON_IsTrue(mfi_field(object, key));
}

/* The classes of one family have the same code. The plain one resizes to `size`, crops the middle,
 * normalises, and pads with zeros at the right and the bottom. The others differ as stated. */
typedef enum mfi_family {
    MFI_FAMILY_PLAIN,
    MFI_FAMILY_UNKNOWN,    /* any setting of another family is taken at its word */
    MFI_FAMILY_CONVNEXT,   /* crops by `crop_pct`, or stretches from 384 pixels on */
    MFI_FAMILY_POOLFORMER, /* resizes to size / `crop_pct` */
    MFI_FAMILY_LEVIT,      /* resizes to size x 256 / 224 */
    MFI_FAMILY_PERCEIVER,  /* crops first, by size / `crop_size` */
    MFI_FAMILY_MASKFORMER, /* rounds up to `size_divisor`, where others round down */
    MFI_FAMILY_TEXTNET,    /* the same, with no longest edge */
    MFI_FAMILY_YOLOS,      /* rounds down to 16 */
    MFI_FAMILY_VILT,       /* has a longest edge of 1333 / 800 of the shortest */
    MFI_FAMILY_SAM,        /* has only a longest edge, and rounds to the nearest pixel */
    MFI_FAMILY_EOMT,       /* pads with black to its two edges */
    MFI_FAMILY_OWLV2,      /* pads with black to a square, and then resizes */
    MFI_FAMILY_DONUT,      /* resizes twice, and centres the photo on black */
    MFI_FAMILY_DPT,        /* may keep the proportions, and pads all round to `size_divisor` */
    MFI_FAMILY_SWIN2SR     /* pads with the photo's mirror image, to past `size_divisor` */
} mfi_family;

typedef struct mfi_processor {
    mfi_family family;
    /* Every setting that the class has, from the file or else by default. The caller deletes it. */
    cJSON *settings;
} mfi_processor;

/* Finds the class that a file names. What is not known of it goes into the recipe's warnings. */
minfer_status mfi_find_processor(minfer_recipe *recipe, const cJSON *file, mfi_processor *found);
/* Both offer settings; the first also sets the recipe's geometry. */
void mfi_offer_processor_geometry(minfer_recipe *recipe, mfi_source *from, mfi_processor processor);
void mfi_offer_processor_pixels(minfer_recipe *recipe, mfi_source *from, mfi_processor processor);

#endif
