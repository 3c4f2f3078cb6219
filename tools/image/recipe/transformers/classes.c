/* The processor classes that are known, with the settings that each has and their defaults, which
 * older files leave out. tools/bench/photos/processors.py holds them against transformers. */
#include <stdlib.h>
#include <string.h>

#include "recipe/transformers/processor.h"

typedef struct processor_class {
    const char *names; /* without "ImageProcessor" */
    mfi_family family;
    /* The entries of a Python dictionary, of which the first with each key counts. A setting that
     * is not here or in `common` is not followed. */
    const char *defaults;
    const char *unknown_step; /* if the class is followed only roughly */
    const char *ignores;      /* the settings whose defaults hold, whatever the file says */
} processor_class;

static const char common[] =
    "do_resize: True, size: None, default_to_square: True, resample: 2, do_rescale: True, "
    "rescale_factor: 0.00392156862745098, do_normalize: True, image_mean: 0.5, image_std: 0.5";

#define IMAGENET "image_mean: [0.485, 0.456, 0.406], image_std: [0.229, 0.224, 0.225], "
#define OPENAI                                                                                     \
    "image_mean: [0.48145466, 0.4578275, 0.40821073], "                                            \
    "image_std: [0.26862954, 0.26130258, 0.27577711], "
#define BICUBIC "resample: 3, "
#define UNNORMALISED "do_normalize: False, "
#define SQUARE(side) "size: [" #side ", " #side "], "
#define SHORTEST(edge) "size: {shortest_edge: " #edge "}, default_to_square: False, "
#define CROPS(side) "do_center_crop: True, crop_size: " #side ", "
#define MAY_CROP(side) "do_center_crop: False, crop_size: " #side ", "
#define PADS "do_pad: True, pad_size: None, "
#define MAY_PAD "do_pad: False, pad_size: None, "
#define AS_DETR                                                                                    \
    IMAGENET PADS "default_to_square: False, max_size: 1333, "                                     \
                  "size: {shortest_edge: 800, longest_edge: 1333}, "
#define AS_DPT                                                                                     \
    "keep_aspect_ratio: False, ensure_multiple_of: 1, do_pad: False, size_divisor: None, "
#define AS_DONUT "do_thumbnail: True, do_pad: True, "

static const processor_class classes[] = {
    /* Classifiers and encoders */
    {"ViT", .defaults = SQUARE(224) MAY_CROP(None) MAY_PAD},
    {"Beit", .defaults = BICUBIC SQUARE(224) MAY_CROP(224)},
    {"DeiT", .defaults = BICUBIC SQUARE(256) CROPS(224) MAY_PAD},
    {"Pvt", .defaults = BICUBIC IMAGENET SQUARE(224) MAY_CROP(None) MAY_PAD},
    {"DINOv3ViT", .defaults = IMAGENET SQUARE(224) MAY_CROP(None) "resizes_floats: True, "},
    {"Bit CLIP ChineseCLIP", .defaults = BICUBIC OPENAI SHORTEST(224) CROPS(224) MAY_PAD},
    {"Siglip", .defaults = BICUBIC SQUARE(224) MAY_CROP(None) MAY_PAD "default_to_square: False, "},
    {"Tipsv2 Tipsv2Dpt", .defaults = UNNORMALISED SQUARE(448) MAY_CROP(None) MAY_PAD},
    {"MobileNetV1 MobileNetV2", .defaults = SHORTEST(256) CROPS(224)},
    {"MobileViT",
     .defaults =
         BICUBIC SHORTEST(224) CROPS(256) "do_normalize: False, do_flip_channel_order: True, ",
     .ignores = "do_normalize do_flip_channels"},
    {"EfficientNet",
     .defaults = BICUBIC SQUARE(346) MAY_CROP(289) "include_top: True, rescale_offset: False, "},
    {"ConvNext", MFI_FAMILY_CONVNEXT, BICUBIC SHORTEST(384) "crop_pct: 0.875, "},
    {"PoolFormer", MFI_FAMILY_POOLFORMER,
     BICUBIC IMAGENET SHORTEST(224) CROPS(224) "crop_pct: 0.9, "},
    {"Levit", MFI_FAMILY_LEVIT, BICUBIC IMAGENET SHORTEST(224) CROPS(224)},
    {"Perceiver", MFI_FAMILY_PERCEIVER, BICUBIC IMAGENET SQUARE(224) CROPS(256),
     "the crop before the resize"},

    /* Detectors */
    {"Detr ConditionalDetr DeformableDetr GroundingDino", .defaults = AS_DETR},
    {"RfDetr", .defaults = AS_DETR "antialias: False, "},
    {"RTDetr", .defaults = UNNORMALISED IMAGENET SQUARE(640) MAY_PAD "default_to_square: False, "},
    {"Yolos", MFI_FAMILY_YOLOS, AS_DETR},
    {"OwlViT", .defaults = BICUBIC OPENAI SQUARE(768) MAY_CROP(768)},
    {"Owlv2", MFI_FAMILY_OWLV2, OPENAI SQUARE(960) "do_pad: True, ", "the blur before the resize"},
    {"SuperPoint", .defaults = "size: [480, 640], default_to_square: False, do_normalize: False, ",
     .ignores = "do_normalize"},

    /* Segmentation */
    {"Segformer", .defaults = IMAGENET SQUARE(512)},
    {"SegGpt", .defaults = BICUBIC IMAGENET SQUARE(448)},
    {"Sapiens2", .defaults = IMAGENET "size: [1024, 768], " MAY_CROP(224)},
    {"MaskFormer Mask2Former", MFI_FAMILY_MASKFORMER, "max_size: None, size_divisor: 32, " AS_DETR,
     .ignores = "do_pad"},
    {"OneFormer", .defaults = IMAGENET
                  "size: {shortest_edge: 800, longest_edge: 1333}, default_to_square: False, "},
    {"Eomt", MFI_FAMILY_EOMT,
     IMAGENET
     "size: {shortest_edge: 640, longest_edge: 640}, default_to_square: False, do_pad: False, "},
    {"Sam", MFI_FAMILY_SAM, IMAGENET "size: {longest_edge: 1024}, do_pad: True, pad_size: 1024, "},
    {"Sam2", .defaults = IMAGENET SQUARE(1024) MAY_PAD},
    {"Sam3", .defaults = SQUARE(1008) MAY_PAD},

    /* Depth and pictures */
    {"DPT PromptDepthAnything", MFI_FAMILY_DPT, BICUBIC SQUARE(384) AS_DPT},
    {"CHMv2", MFI_FAMILY_DPT,
     BICUBIC SQUARE(384) "image_mean: [0.42, 0.411, 0.296], image_std: [0.213, 0.156, 0.143], "
                         "do_resize: False, keep_aspect_ratio: True, ensure_multiple_of: 16, "
                         "do_pad: True, size_divisor: 16, "},
    {"ZoeDepth", MFI_FAMILY_DPT,
     "size: [384, 512], keep_aspect_ratio: True, ensure_multiple_of: 32, do_pad: None, ",
     "the mirrored border"},
    {"DepthPro", .defaults = SQUARE(1536) "antialias: False, "},
    {"GLPN", .defaults = "size_divisor: 32, do_normalize: False, ", .ignores = "size"},
    {"Swin2SR", MFI_FAMILY_SWIN2SR,
     "do_pad: True, size_divisor: None, pad_size: 8, do_normalize: False, ",
     .ignores = "do_normalize"},

    /* Documents and text */
    {"Donut", MFI_FAMILY_DONUT, "size: {height: 2560, width: 1920}, " AS_DONUT},
    {"Nougat", MFI_FAMILY_DONUT,
     IMAGENET "size: {height: 896, width: 672}, do_crop_margin: None, " AS_DONUT,
     "the crop of the margins"},
    {"LayoutLMv2",
     .defaults =
         SQUARE(224) "do_flip_channel_order: True, do_rescale: False, do_normalize: False, ",
     .ignores = "do_normalize do_rescale do_flip_channel_order"},
    {"LayoutLMv3", .defaults = SQUARE(224) MAY_CROP(None)},
    {"TextNet", MFI_FAMILY_TEXTNET, IMAGENET SHORTEST(640) MAY_CROP(224) "size_divisor: 32, "},
    {"PPChart2Table", .defaults = BICUBIC OPENAI SQUARE(1024)},

    /* Vision and language, where the photo stays in one piece */
    {"Blip GotOcr2 Ovis2", .defaults = BICUBIC OPENAI SQUARE(384)},
    {"Llava", .defaults = BICUBIC OPENAI SHORTEST(224) CROPS(224)},
    {"Flava", .defaults = BICUBIC OPENAI SQUARE(224) CROPS(224)},
    {"Gemma3", .defaults = SQUARE(224)},
    {"Chameleon",
     .defaults = "resample: 1, rescale_factor: 0.0078, image_mean: 1, image_std: 1, " SHORTEST(512)
         CROPS(512)},
    {"PI0",
     .defaults = BICUBIC "size: {max_height: 224, max_width: 224}, do_pad: True, pad_size: 224, "},
    {"Vilt", MFI_FAMILY_VILT, BICUBIC SHORTEST(384) "size_divisor: 32, do_pad: None, "},
    {"BridgeTower", MFI_FAMILY_VILT,
     BICUBIC OPENAI SHORTEST(288) CROPS(288) "size_divisor: 32, do_pad: None, "},
};

/* Also for a file that names no class. */
static const processor_class unknown_class = {
    .family = MFI_FAMILY_UNKNOWN,
    .defaults = "do_normalize: None, image_mean: None, image_std: None, rescale_factor: None, "
                "do_center_crop: None, crop_size: None, crop_pct: None, max_size: None, "
                "do_flip_channel_order: None, do_flip_channels: None, include_top: None, "
                "rescale_offset: None, keep_aspect_ratio: None, ensure_multiple_of: None, "
                "size_divisor: None, " MAY_PAD};

/* Settings that leave a photo's tensor as it is, or that matter only with a switch which is named
 * itself if it is not followed. A star is any ending. */
static const char without_effect[] =
    "_* image_processor_type feature_extractor_type processor_class auto_map transformers_version "
    "do_convert_rgb data_format input_data_format device disable_grouping return_* "
    "crop_size pad_size image_seq_length format do_convert_annotations pad_and_return_pixel_mask "
    "do_reduce_labels reduce_labels ignore_index num_labels num_text repo_path class_info_file "
    "metadata mask_* total_mask_patches input_size_patches codebook_* keypoint_heatmap_* "
    "apply_ocr ocr_lang tesseract_config prompt_scale_to_meter min_patches max_patches "
    "use_covering_area_grid pan_and_scan_*";

/* Whether the first `length` bytes of `word` are among words that spaces divide. */
static bool is_among(const char *word, size_t length, const char *list) {
    for (size_t size; (size = strcspn(list, " ")) > 0; list += size + (list[size] == ' '))
        if (list[size - 1] == '*' ? !strncmp(list, word, size - 1)
                                  : size == length && !strncasecmp(list, word, size))
            return true;
    return false;
}

/* A class has had the names XFeatureExtractor, XImageProcessor, and that with Fast or Pil. */
static const processor_class *class_named(const char *name) {
    const char *ending = strstr(name, "ImageProcessor");
    ending = ending ? ending : strstr(name, "FeatureExtractor");
    for (const processor_class *known = classes; known < classes + COUNT_OF(classes); known++)
        if (is_among(name, ending ? (size_t)(ending - name) : strlen(name), known->names))
            return known;
    return &unknown_class;
}

static bool has_no_effect(const cJSON *setting) {
    return cJSON_IsFalse(setting) ||
           is_among(setting->string, strlen(setting->string), without_effect);
}

/* Puts the file's values in place of the defaults, and lists the settings that have none. */
static minfer_status merge(const processor_class *known, const cJSON *file, cJSON *settings,
                           byte_buffer *unknown) {
    for (const cJSON *given = file->child; given; given = given->next) {
        if (cJSON_IsNull(given) ||
            (known->ignores && is_among(given->string, strlen(given->string), known->ignores)))
            continue;
        if (cJSON_GetObjectItemCaseSensitive(settings, given->string)) {
            cJSON *copy = cJSON_Duplicate(given, true);
            if (!copy || !cJSON_ReplaceItemInObjectCaseSensitive(settings, given->string, copy)) {
                cJSON_Delete(copy);
                return OUT_OF_MEMORY();
            }
        } else if (!has_no_effect(given)) {
            buffer_print(unknown, "%s%s", unknown->size ? ", " : "", given->string);
        }
    }
    return unknown->failed ? OUT_OF_MEMORY() : MINFER_OK;
}

minfer_status mfi_find_processor(minfer_recipe *recipe, const cJSON *file, mfi_processor *found) {
    const char *name = cJSON_GetStringValue(mfi_field(file, "image_processor_type"));
    name = name ? name : cJSON_GetStringValue(mfi_field(file, "feature_extractor_type"));
    const processor_class *known = name ? class_named(name) : &unknown_class;

    byte_buffer literal = {0}, unknown = {0};
    buffer_print(&literal, "{%s%s}", known->defaults, common);
    *found =
        (mfi_processor){known->family, literal.bytes ? mfi_parse_literal(literal.bytes) : NULL};
    const minfer_status status =
        found->settings ? merge(known, file, found->settings, &unknown) : OUT_OF_MEMORY();
    if (name && known == &unknown_class)
        mfi_warn(recipe, "the processor %.80s is not known, so the tensor may differ from its own",
                 name);
    if (known->unknown_step)
        mfi_warn(recipe, "in %.80s, %s is not known, so the tensor may differ from its own", name,
                 known->unknown_step);
    if (unknown.bytes)
        mfi_warn(recipe,
                 "these settings of the processor are not known, and have no effect: %.400s",
                 unknown.bytes);
    free(literal.bytes);
    free(unknown.bytes);
    return status;
}
