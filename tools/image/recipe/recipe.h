/* A recipe: the settings, the labels, and what the model's inputs and outputs mean. */
#ifndef IMAGE_RECIPE_H
#define IMAGE_RECIPE_H

#include "geometry.h"
#include "recipe/labels.h"
#include "recipe/settings.h"

/* The input that takes the photo. */
typedef struct mfi_photo_input {
    const minfer_value *info;
    size_t batch; /* 0 without that axis */
    size_t channels;
    mfi_extent fixed; /* 0 along a dynamic axis */
    bool channels_last;
} mfi_photo_input;

#define MFI_NO_OUTPUT SIZE_MAX

/* Which outputs hold the answer, and how. */
typedef struct mfi_output_layout {
    size_t main;               /* scores, rows of boxes, or a map */
    size_t scores, ids, masks; /* a detector's other outputs */
    size_t classes;            /* 0 if the shapes do not tell */
    bool transposed;           /* boxes lie along the last axis, or channels do in a map */
    bool scores_transposed;
    bool mask_per_box;     /* otherwise `masks` are prototypes, which each box mixes */
    bool is_confirmed;     /* a name, the labels or a grid's size agrees with the guess */
    bool may_be_embedding; /* nothing tells whether the vector holds classes */
} mfi_output_layout;

/* How a map is enlarged to the photo's size. */
typedef enum mfi_enlarging {
    MFI_BILINEAR,
    MFI_ALIGNED_CORNERS, /* bilinear, with the outermost cells on the outermost pixels */
    MFI_NEAREST          /* the cell under a pixel's top left corner, as in PyTorch */
} mfi_enlarging;

/* What shapes cannot tell of a model's last layers. Most of it comes from metadata. */
typedef struct mfi_head {
    bool is_ultralytics;                /* YOLOv8 or later, whose tables have a known form */
    size_t keypoints, keypoint_columns; /* they end each row, as x, y and perhaps a score */
    bool is_rotated;                    /* an angle ends each row */
    bool gives_depth;
    mfi_enlarging enlarging;
} mfi_head;

/* The output that holds a vector for the whole photo. */
typedef struct mfi_embedding_layout {
    size_t output, size; /* the size is 0 if there is none */
    bool averages;       /* of several tokens: their mean, and not the first */
} mfi_embedding_layout;

/* How sizes round. A shift of one pixel moves scores by hundredths. */
typedef enum mfi_rounding {
    MFI_AS_TORCHVISION,  /* the long side down, and half of an odd margin to the even side */
    MFI_AS_TRANSFORMERS, /* both down, and down to a multiple too */
    MFI_TO_NEAREST       /* the long side to the nearest pixel, and the margin down */
} mfi_rounding;

struct minfer_recipe {
    mfi_setting settings[MFI_KEY_COUNT];
    mfi_geometry geometry; /* if its sizing is set, it outranks the settings for sizes */
    bool has_processor;    /* one of transformers' has been read */
    mfi_labels labels;
    mfi_rounding rounding;
    size_t letterbox_stride; /* if set, a letterbox's bars shrink to less than this */
    mfi_head head;

    minfer_model *model;
    mfi_photo_input input;
    mfi_output_layout output;
    mfi_embedding_layout embedding;
    char warning[1024];
    char *summary; /* null until the recipe is complete */
};

/* The names of the sources that code tests for. They are compared by address. */
extern const char mfi_given[], mfi_from_shapes[], mfi_assumed[];

static inline bool mfi_is_set(const minfer_recipe *recipe, mfi_key key) {
    return recipe->settings[key].source != NULL;
}
static inline double mfi_number(const minfer_recipe *recipe, mfi_key key) {
    return recipe->settings[key].values[0];
}
static inline int mfi_choice(const minfer_recipe *recipe, mfi_key key) {
    return (int)mfi_number(recipe, key);
}
/* Whether the setting is set, and to this word. */
static inline bool mfi_chosen(const minfer_recipe *recipe, mfi_key key, int choice) {
    return mfi_is_set(recipe, key) && mfi_choice(recipe, key) == choice;
}

/* Adds a warning to the summary. */
__attribute__((format(printf, 2, 3))) void mfi_warn(minfer_recipe *recipe, const char *format, ...);

/* The steps of minfer_recipe_complete, in order. */
minfer_status mfi_find_photo_input(minfer_recipe *recipe);
minfer_status mfi_offer_metadata(minfer_recipe *recipe);
minfer_status mfi_offer_config_files(minfer_recipe *recipe, const char *model_path);
minfer_status mfi_recognise_outputs(minfer_recipe *recipe);
void mfi_offer_defaults(minfer_recipe *recipe);
minfer_status mfi_write_summary(minfer_recipe *recipe);

/* The contents of processor_config.json, preprocessor_config.json and config.json. */
minfer_status mfi_offer_processor_config(minfer_recipe *recipe, const char *text);
minfer_status mfi_offer_preprocessor_config(minfer_recipe *recipe, const char *text);
minfer_status mfi_offer_config(minfer_recipe *recipe, const char *text);

#endif
