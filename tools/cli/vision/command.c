/* `minfer MODEL IMAGE...`: turns the flags into a recipe, and answers for each photo. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "commands.h"
#include "vision/vision.h"

static const flag saving_flags[] = {
    {"csv", NULL, "print a table, with a row for each result"},
    {"save", "DIR", "write annotated pictures, masks, depth and embeddings there"},
    {"cutout", NULL, "with --save: also cut out what any mask covers"},
    {"output", "DIR", "write each photo's raw outputs there, as .npy"},
    {"frames", "FILE", "write annotated frames there in one stream; - is stdout"},
    {0},
};

const flag preprocessing_flags[] = {
    {"bgr", NULL, "the model takes blue, green, red"},
    {"rgb", NULL, "the model takes red, green, blue"},
    {"scale", "S", "a pixel becomes (value x scale - mean) / std (default: 1/255)"},
    {"mean", "A,B,C", "in the model's channel order"},
    {"std", "A,B,C", "in the model's channel order"},
    {"resize", "HOW", "crop, stretch, letterbox, or fit for a dynamic size"},
    {"size", "HxW", "the input's size, where the model leaves it open"},
    {"interpolation", "NAME", "bilinear, bicubic, lanczos, nearest or opencv-linear"},
    {"crop-fraction", "F", "crop: the share of the short side that is kept"},
    {"anchor", "WHERE", "letterbox: center or top-left"},
    {"pad", "LEVEL", "letterbox: the grey of the bars, 0 to 255; or mean, or mirror"},
    {"short-side", "N", "fit: the length of the short side"},
    {"long-side", "N", "fit: the most that the long side may be"},
    {"multiple", "N", "fit: round both sides to a multiple of this"},
    {"max-pixels", "N", "refuse larger images (default: 268435456)"},
    {0},
};

const flag answer_flags[] = {
    {"labels", "FILE", "class names: one a line, CSV or JSON"},
    {"task", "NAME", "classify, detect, segment, image or raw (default: guessed)"},
    {"detector", "NAME", "yolov5, yolov8, yolox, end-to-end, detr, rt-detr, rf-detr, yunet, boxes"},
    {"activation", "NAME", "for logits: auto (default), softmax, sigmoid or none"},
    {"top", "K", "the most results for an image (default: 5 classes, 300 boxes)"},
    {"threshold", "T", "the least score to show (default: 0.25 for YOLO, else 0.5)"},
    {"iou", "T", "the overlap at which a box is a duplicate (default: 0.45; YuNet 0.3)"},
    {0},
};

/* Each flag that takes a value is the recipe's setting of the same name, but for --labels. */
static void apply_settings(const arguments *call, const flag *settings, minfer_recipe *recipe) {
    for (const flag *setting = settings; setting->name; setting++) {
        if (!setting->value || strcmp(setting->name, "labels") == 0)
            continue;
        const char *value = flag_text(call, setting->name);
        char key[32];
        snprintf(key, sizeof key, "%s", setting->name);
        if (strchr(key, '-'))
            *strchr(key, '-') = '_';
        /* The message starts with the key. */
        if (value && minfer_recipe_set(recipe, key, value) != MINFER_OK)
            wrong_call("--%s%s", setting->name, minfer_image_last_error() + strlen(key));
    }
}

void apply_flags(const arguments *call, minfer_recipe *recipe) {
    apply_settings(call, preprocessing_flags, recipe);
    apply_settings(call, answer_flags, recipe);
    if (has_flag(call, "bgr") && has_flag(call, "rgb"))
        wrong_call("--bgr and --rgb exclude each other");
    if (has_flag(call, "bgr") || has_flag(call, "rgb"))
        minfer_recipe_set(recipe, "channels", has_flag(call, "bgr") ? "bgr" : "rgb");
}

static bool apply_labels(const char *path, minfer_recipe *recipe) {
    char *bytes;
    size_t size;
    if (!read_file(path, &bytes, &size))
        return false;
    const bool ok = image_succeeded(minfer_recipe_set_labels(recipe, bytes, size));
    free(bytes);
    return ok || FAIL_IN(path);
}

/* --shape gives the size as a whole shape, as it does for the other commands. */
static bool apply_shape(const input_set *inputs, minfer_recipe *recipe) {
    for (const input *item = inputs->items; item < inputs->items + inputs->count; item++) {
        if (!item->shaped || item->path || item->elements.rank < 3)
            continue;
        const int64_t *axes = item->elements.dims + item->elements.rank - 3;
        const int64_t *sides = axes[2] <= 4 && axes[0] > 4 ? axes : axes + 1;
        char size[48];
        snprintf(size, sizeof size, "%" PRId64 "x%" PRId64, sides[0], sides[1]);
        return image_succeeded(minfer_recipe_set(recipe, "size", size)) || FAIL_IN("--shape");
    }
    return true;
}

bool complete_recipe(const arguments *call, const open_model *opened, const input_set *inputs,
                     minfer_recipe *recipe) {
    const char *path = opened->path, *labels = flag_text(call, "labels");
    if (!apply_shape(inputs, recipe) || (labels && !apply_labels(labels, recipe)))
        return false;
    const minfer_status status = minfer_recipe_complete(recipe, opened->model, opened->path);
    if (status != MINFER_OK)
        return FAIL("%s: %s%s", path, minfer_image_last_error(),
                    status == MINFER_ERROR_UNSUPPORTED ? "; `minfer run` takes tensors" : "");
    if (has_flag(call, "save") && has_task(recipe, "raw") && !minfer_recipe_embedding_size(recipe))
        return FAIL("--save has nothing to draw, as the model's task is not known; pass --task, or "
                    "--output for its tensors");
    if (has_flag(call, "frames") && has_task(recipe, "raw"))
        return FAIL("--frames has nothing to draw, as the model's task is not known; pass --task");
    return true;
}

static int answer_for_photos(const arguments *call, minfer_recipe *recipe) {
    open_model opened = {0};
    input_set inputs = {0};
    photo_list photos = {0};
    output_folders saved = {flag_text(call, "save"), flag_text(call, "output"),
                            has_flag(call, "cutout")};
    frame_writer frames = {flag_text(call, "frames")};
    result_printer *printer = has_flag(call, "json")  ? print_result_json
                              : has_flag(call, "csv") ? print_result_csv
                                                      : print_result;
    bool ready = model_open(call->operands[0], call, &opened) &&
                 inputs_read(opened.model, call, &inputs) &&
                 complete_recipe(call, &opened, &inputs, recipe);
    bool ok = true;
    for (size_t i = 1; ready && i < call->operand_count; i++)
        ok &= photos_add(&photos, call->operands[i]);
    ready = ready && output_folders_open(&saved, &photos, &inputs) &&
            frame_writer_open(&frames, &photos);
    if (frames.file == stdout && printer != print_result)
        wrong_call(
            "--frames and --%s cannot share the standard output; give --frames a file or a pipe",
            has_flag(call, "csv") ? "csv" : "json");
    if (ready)
        ok &= run_batch(&(batch){&opened, &inputs, recipe, &photos, &saved, &frames,
                                 frames.file == stdout ? NULL : printer});
    frame_writer_close(&frames);
    output_folders_close(&saved);
    photos_free(&photos);
    inputs_free(&inputs);
    model_close(&opened);
    return ready && !ok ? EXIT_BAD_INPUT : exit_status(ready);
}

static int describe_with_hint(const arguments *call) {
    const char *path = call->operands[0];
    const int status = describe_model(call, path);
    if (status == EXIT_SUCCESS && !has_flag(call, "json")) {
        putchar('\n');
        print_line("To run it on an image:  minfer %s photo.jpg", path);
        print_line("To run it on tensors:   minfer run %s --input NAME=FILE.npy", path);
    }
    return status;
}

static int answer(const arguments *call) {
    if (call->operand_count == 0)
        wrong_call("pass a model and an image, as in `minfer model.onnx photo.jpg`");
    if (has_flag(call, "csv") && has_flag(call, "json"))
        wrong_call("--csv and --json exclude each other");
    if (has_flag(call, "cutout") && !has_flag(call, "save"))
        wrong_call("--cutout needs --save DIR");
    minfer_recipe *recipe = minfer_recipe_new();
    if (!recipe)
        return exit_status(FAIL("out of memory"));
    apply_flags(call, recipe);
    const int status =
        call->operand_count == 1 ? describe_with_hint(call) : answer_for_photos(call, recipe);
    minfer_recipe_free(recipe);
    return status;
}

static const flag other_input_flags[] = {
    {"shape", "NAME=DIMS", "the same as --size, as in x=1x3x224x224"},
    {"input", "NAME=FILE", "an input other than the image, from .npy or .pb"},
    {0},
};

const command image_command = {
    .usage = "minfer MODEL IMAGE_OR_FOLDER...",
    .description =
        "Runs an ONNX model on JPEG, PNG, BMP, GIF, WebP and PPM images, and prints its classes,\n"
        "detections or segments. Preprocessing and labels come from the flags, the model's\n"
        "metadata, or Hugging Face's files beside it; a line on stderr says what is assumed.\n"
        "An IMAGE of - is the standard input, which may be a stream of frames.\n"
        "Without an image, it describes the model.",
    .examples =
        "  minfer resnet50.onnx cat.jpg\n"
        "  minfer yolo11n.onnx photos/ --save annotated --json > boxes.jsonl\n"
        "  ffmpeg -v error -i clip.mp4 -f image2pipe -c:v ppm - | minfer yolo11n.onnx - --json\n"
        "  minfer caffe.onnx cat.jpg --bgr --scale 1 --mean 104,117,123 --labels synset.txt\n",
    .groups = {{"Answers", answer_flags},
               {"Saving", saving_flags},
               {"Preprocessing", preprocessing_flags},
               {"Inputs", other_input_flags},
               {"Running the model", model_flags}},
    .run = answer,
};
