/* minfer_image: from a photo to a model's input, and from its outputs to an answer, exactly as the
 * `minfer` command does it. This header is the API reference; docs/images.md lists the settings.
 *
 *     minfer_recipe *recipe = minfer_recipe_new();
 *     minfer_frame *frame = NULL;
 *     minfer_answer *answer = NULL;
 *     if (minfer_recipe_complete(recipe, model, "model.onnx") ||
 *         minfer_frame_from_file(recipe, "cat.jpg", &frame) ||
 *         minfer_frame_run(frame, session, &answer))
 *         fprintf(stderr, "%s\n", minfer_image_last_error());
 *     else
 *         use(minfer_answer_label(answer, 0), minfer_answer_score(answer, 0));
 *
 * As in minfer.h, nothing prints, exits or aborts, every free accepts null, and every accessor
 * answers a null handle or an index out of range with null or zero. */
#ifndef MINFER_IMAGE_H
#define MINFER_IMAGE_H

#include <minfer.h>

#ifdef __cplusplus
extern "C" {
#endif

/* One line on the cause of this thread's last failed call to a function in this header. */
MINFER_API const char *minfer_image_last_error(void);

/* ---- Recipes ---- */

/* How one model takes photos and gives answers. Once complete, any threads may share it. */
typedef struct minfer_recipe minfer_recipe;

/* Null when memory runs out. */
MINFER_API minfer_recipe *minfer_recipe_new(void);
MINFER_API void minfer_recipe_free(minfer_recipe *recipe);

/* These come before minfer_recipe_complete, and outrank whatever it finds. The keys are the
 * command's flags, with "_" for "-": "mean", "crop_fraction". "yuv", for NV12, has no flag. */
MINFER_API minfer_status minfer_recipe_set(minfer_recipe *recipe, const char *key,
                                           const char *value);
/* Takes the contents of a label file. */
MINFER_API minfer_status minfer_recipe_set_labels(minfer_recipe *recipe, const void *bytes,
                                                  size_t size);

/* Fills in the rest from the model's metadata, then from the configuration files beside
 * `model_path` (which may be null) or one folder up, then with defaults. If the model does not
 * declare the shapes of its outputs, it is run once. It must outlive the recipe. */
MINFER_API minfer_status minfer_recipe_complete(minfer_recipe *recipe, minfer_model *model,
                                                const char *model_path);

/* "classify", "detect", "segment", "image" or "raw". Later releases may add tasks. */
MINFER_API const char *minfer_recipe_task(const minfer_recipe *recipe);
/* One line for people to read: the settings, where each came from, and which are assumed. */
MINFER_API const char *minfer_recipe_summary(const minfer_recipe *recipe);
/* How many keypoints each detection has, and how many values an embedding has; 0 for none. */
MINFER_API size_t minfer_recipe_keypoint_count(const minfer_recipe *recipe);
MINFER_API size_t minfer_recipe_embedding_size(const minfer_recipe *recipe);
/* Nonzero if detections have corners. */
MINFER_API int minfer_recipe_has_corners(const minfer_recipe *recipe);

/* ---- Images ---- */

/* Rows of 8-bit pixels, from the top, without padding. */
typedef struct minfer_image minfer_image;

/* "JPEG", "PNG", "HEIC" and so on, from the first 64 bytes of a file; null if it is no image. */
MINFER_API const char *minfer_image_format(const void *bytes, size_t size);
/* Decodes a JPEG, PNG, BMP, GIF, WebP or PPM file to upright RGB. Of the recipe, which may be
 * null, only `max_pixels` matters. */
MINFER_API minfer_status minfer_image_decode(const minfer_recipe *recipe, const void *bytes,
                                             size_t size, minfer_image **image);
MINFER_API void minfer_image_free(minfer_image *image);

MINFER_API size_t minfer_image_width(const minfer_image *image);
MINFER_API size_t minfer_image_height(const minfer_image *image);
MINFER_API size_t minfer_image_channels(const minfer_image *image); /* 1, or 3 for RGB */
MINFER_API const uint8_t *minfer_image_pixels(const minfer_image *image);

/* ---- Frames ---- */

/* One photo as the model's input tensor. Its recipe must outlive it. */
typedef struct minfer_frame minfer_frame;

MINFER_API minfer_status minfer_frame_from_file(const minfer_recipe *recipe, const char *path,
                                                minfer_frame **frame);
/* From the contents of an image file. */
MINFER_API minfer_status minfer_frame_from_memory(const minfer_recipe *recipe, const void *bytes,
                                                  size_t size, minfer_frame **frame);
/* From 8-bit RGB, with `stride` bytes from one row to the next. */
MINFER_API minfer_status minfer_frame_from_pixels(const minfer_recipe *recipe, const uint8_t *rgb,
                                                  size_t width, size_t height, size_t stride,
                                                  minfer_frame **frame);

/* Bytes in this order. Alpha is ignored, so the fourth byte may as well be padding. */
typedef enum minfer_pixel_format {
    MINFER_PIXELS_RGB = 0,
    MINFER_PIXELS_BGR = 1,
    MINFER_PIXELS_RGBA = 2,
    MINFER_PIXELS_BGRA = 3,
    MINFER_PIXELS_GREY = 4
} minfer_pixel_format;

/* The same from any of those formats. */
MINFER_API minfer_status minfer_frame_from_buffer(const minfer_recipe *recipe,
                                                  minfer_pixel_format format, const uint8_t *pixels,
                                                  size_t width, size_t height, size_t stride,
                                                  minfer_frame **frame);
/* From NV12, as cameras and video decoders give it: a plane of luma, and one with the bytes U, V
 * for each 2x2 pixels. In a single buffer, `chroma` is luma + height x luma_stride. The recipe's
 * setting "yuv" says what the bytes mean: "bt601" (the default) or "bt709" with luma from 16 to
 * 235, and "bt601-full" or "bt709-full" with luma from 0 to 255. */
MINFER_API minfer_status minfer_frame_from_nv12(const minfer_recipe *recipe, const uint8_t *luma,
                                                size_t luma_stride, const uint8_t *chroma,
                                                size_t chroma_stride, size_t width, size_t height,
                                                minfer_frame **frame);
MINFER_API void minfer_frame_free(minfer_frame *frame);

/* The tensor, in the type and the axis order of the model's input. */
MINFER_API int32_t minfer_frame_rank(const minfer_frame *frame);
MINFER_API const int64_t *minfer_frame_dims(const minfer_frame *frame);
MINFER_API const void *minfer_frame_data(const minfer_frame *frame);
MINFER_API size_t minfer_frame_bytes(const minfer_frame *frame);
/* Moves a point from the tensor's pixels to the upright photo's. */
MINFER_API void minfer_frame_locate(const minfer_frame *frame, float *x, float *y);

/* ---- Answers ---- */

/* What a model says of one photo. Its recipe must outlive it. */
typedef struct minfer_answer minfer_answer;

/* Binds the frame, with the inputs "pixel_mask" and "orig_target_sizes" if the model has them, and
 * runs the session. Any other input is the caller's to bind. `answer` may be null. Outputs that
 * cannot be what the recipe takes them for, such as a score of 14, are an error. */
MINFER_API minfer_status minfer_frame_run(const minfer_frame *frame, minfer_session *session,
                                          minfer_answer **answer);
MINFER_API void minfer_answer_free(minfer_answer *answer);

/* The classes, detections or segments, best first. */
MINFER_API size_t minfer_answer_count(const minfer_answer *answer);
/* The number of the item's class, and its label, which is null if the recipe has none. */
MINFER_API size_t minfer_answer_index(const minfer_answer *answer, size_t item);
MINFER_API const char *minfer_answer_label(const minfer_answer *answer, size_t item);
/* A probability; for a segment, its share of the photo. */
MINFER_API float minfer_answer_score(const minfer_answer *answer, size_t item);
/* Left, top, right and bottom, in the upright photo's pixels. Null for a class. */
MINFER_API const float *minfer_answer_box(const minfer_answer *answer, size_t item);
/* x, y and score for each of a detection's keypoints, in the upright photo's pixels. The score is 1
 * if the model gives none. Null if it has no keypoints. */
MINFER_API const float *minfer_answer_keypoints(const minfer_answer *answer, size_t item);
/* x and y for each corner of a rotated box, in order round it. They may lie outside the photo, and
 * minfer_answer_box gives their bounds within it. Null for any other item. */
MINFER_API const float *minfer_answer_corners(const minfer_answer *answer, size_t item);
/* The model's vector for the whole photo, not normalised; null if it gives none. */
MINFER_API const float *minfer_answer_embedding(const minfer_answer *answer);

/* The upright photo's size. An answer keeps its mask, matte or depth as the model gave it, and the
 * functions below enlarge that to this size only when they are called. Threads may share one. */
MINFER_API size_t minfer_answer_width(const minfer_answer *answer);
MINFER_API size_t minfer_answer_height(const minfer_answer *answer);
/* For "image", the model's picture, or its depth as grey levels. For "segment", the class at each
 * pixel of the photo. For a detector with masks, 1 + the item at each pixel, or 0. Otherwise null,
 * as also when memory runs out. The answer owns the image. */
MINFER_API const minfer_image *minfer_answer_image(const minfer_answer *answer);
/* What minfer_answer_map gives, or null for nothing:
 *
 *     "depth"   the model's own values; NaN where a crop hid the photo from it
 *     "matte"   the foreground's probability, from 0 to 1
 *     "mask"    1 where the image is not 0, and otherwise 0 */
MINFER_API const char *minfer_answer_map_kind(const minfer_answer *answer);
/* Writes a value for each of the photo's pixels, row by row. `count` must be width x height. */
MINFER_API minfer_status minfer_answer_map(const minfer_answer *answer, float *values,
                                           size_t count);
/* The depths that the image shows as black and as white: the least and the most. Otherwise null. */
MINFER_API const float *minfer_answer_depth_range(const minfer_answer *answer);

#ifdef __cplusplus
}
#endif

#endif
