/* Published models on real photos, with flags alone. The figures are ONNX Runtime's. */
#include "tests/tools/program.h"

static const cJSON *answer(const char *model, const char *photo, const char *flags) {
    const char *model_path = data_path(text("real-models/%s", model));
    const char *photo_path = data_path(text("photos/%s", photo));
    if (!model_path || !photo_path)
        return NULL;
    return json_line(succeed(text("minfer '%s' '%s' --json %s", model_path, photo_path, flags)).out,
                     0);
}

static const char caffe[] = "--bgr --scale 1 --mean 104,117,123";

/* YOLOX's figures have two digits. */
static const struct {
    const char *model, *photo, *flags, *list, *label;
    double score, slack;
} known[] = {
    {"SqueezeNet_fp16.onnx", "coffee.png", caffe, "classes", "espresso", 0.966, 0.005},
    {"SqueezeNet_fp16.onnx", "chelsea.png", caffe, "classes", "Egyptian cat", 0.397, 0.005},
    {"yolox_nano.onnx", "chelsea.png", "", "detections", "cat", 0.62, 0.01},
    {"yolox_nano.onnx", "coffee.png", "", "detections", "cup", 0.90, 0.01},
    {"yolox_nano.onnx", "astronaut.png", "", "detections", "person", 0.93, 0.01},
};

TEST_EACH(a_published_model_gives_its_known_answer, MF_COUNT_OF(known)) {
    const cJSON *json = answer(known[_i].model, known[_i].photo, known[_i].flags);
    if (!json)
        return;
    const cJSON *best = json_at(json, text("%s.0", known[_i].list));
    ck_assert_str_eq(text_at(best, "label"), known[_i].label);
    ck_assert_double_eq_tol(number_at(best, "score"), known[_i].score, known[_i].slack);
}

TEST(the_face_detector_finds_the_astronaut) {
    const cJSON *json =
        answer("version-RFB-320.onnx", "astronaut.png", "--scale 1 --mean 127 --std 128");
    if (!json)
        return;
    ck_assert_int_eq(cJSON_GetArraySize(json_at(json, "detections")), 1);
    ck_assert_double_gt(number_at(json, "detections.0.score"), 0.9999);
    for (size_t side = 0; side < 4; side++)
        ck_assert_double_eq_tol(number_at(json, text("detections.0.box.%zu", side)),
                                ((double[]){180, 62, 268, 174})[side], 1);
}

TEST(the_bundled_model_needs_no_flags) {
    const outcome ran = succeed("cd \"$SOURCE/models\" && minfer classifier.onnx cat.jpg --json");
    ck_assert_str_eq(text_at(json_line(ran.out, 0), "classes.0.label"), "Egyptian cat");
    assert_lacks(ran.err, "assumed");
}
