/* Each layout of detector gives boxes in the photo's own pixels. */
#include "tests/tools/detectors.h"

TEST(yolov8_is_letterboxed_and_duplicates_go_within_a_class) {
    const table rows = new_table(CELLS, 6, true);
    set_row(rows, 3, VALUES(21, 30, 20, 10, 0.1, 0.8));
    set_row(rows, 9, VALUES(20, 30, 20, 10, 0.1, 0.9));
    set_row(rows, 50, VALUES(20, 30, 20, 10, 0.7, 0.1));
    set_row(rows, 83, VALUES(50, 30, 4, 4, 0.2, 0.1));
    test_model *model = detector_of(rows);
    assert_finds(model, "", "1 0.90 20,18,60,38; 0 0.70 20,18,60,38");
    assert_finds(model, "iou=0.95 threshold=0.75", "1 0.90 20,18,60,38; 1 0.80 22,18,62,38");
    assert_finds(model, "top=1", "1 0.90 20,18,60,38");
}

TEST(boxes_are_cut_to_the_photo_and_those_in_the_bars_go) {
    const table rows = new_table(CELLS, 5, true);
    set_row(rows, 0, VALUES(60, 44, 20, 20, 0.9));
    set_row(rows, 1, VALUES(30, 6, 10, 10, 0.8));
    set_row(rows, 2, VALUES(NAN, 30, 10, 10, NAN));
    assert_finds(detector_of(rows), "", "0 0.90 100,36,128,64");
}

TEST_EACH(yolov5_multiplies_by_objectness, 2) {
    const table rows = new_table(3 * CELLS, _i ? 85 : 6, false);
    set_row(rows, 200, VALUES(20, 30, 20, 10, 0.5, 0.8));
    const minfer_answer *answer = detect(detector_of(rows), "");
    ck_assert_str_eq(listed(answer), "0 0.40 20,18,60,38");
    ck_assert_pstr_eq(minfer_answer_label(answer, 0), _i ? "person" : NULL);
}

TEST(yolox_boxes_leave_their_cells) {
    const table rows = new_table(CELLS, 7, false);
    set_row(rows, 64 + 4 + 2, VALUES(0.5, 0.25, 0, log(0.5), 0.5, 0.1, 0.8)); /* stride 16 */
    assert_finds(detector_of(rows), "", "1 0.40 64,32,96,48");
}

TEST(yolox_may_be_decoded_already) {
    const table rows = new_table(CELLS, 7, false);
    for (size_t row = 0; row < CELLS; row++)
        set_row(rows, row, VALUES(40, 20, 16, 8, row == 70 ? 0.5 : 0, 0.1, 0.8));
    assert_finds(detector_of(rows), "", "1 0.40 64,32,96,48");
}

TEST(end_to_end_rows_are_final) {
    const table rows = new_table(300, 6, false);
    set_row(rows, 0, VALUES(10, 25, 30, 35, 0.9, 7));
    set_row(rows, 1, VALUES(11, 25, 30, 35, 0.8, 7));
    assert_finds(detector_of(rows), "", "7 0.90 20,18,60,38; 7 0.80 22,18,60,38");
}

TEST(yolov7_rows_start_with_the_batch) {
    test_model *model = new_detector();
    fixed_output(model, "output", MINFER_FLOAT32, "2x7",
                 VALUES(0, 10, 25, 30, 35, 3, 0.9, 0, 1, 1, 2, 2, 3, 0.1));
    assert_finds(model, "task=detect", "3 0.90 20,18,60,38");
}

TEST(instance_masks_mix_the_prototypes_within_each_box) {
    const table rows = new_table(CELLS, 4 + 2 + 32, true), prototypes = new_table(32, 256, false);
    set_row(rows, 9, VALUES(32, 32, 32, 16, 0.1, 0.9, 0, 1));
    for (size_t cell = 0; cell < 256; cell++)
        prototypes.values[256 + cell] = cell % 16 < 8 ? 1 : -1;
    test_model *model = detector_of(rows);
    fixed_output(model, "output1", MINFER_FLOAT32, "1x32x16x16",
                 NUMBERS(prototypes.values, 32 * 256));
    const minfer_answer *answer = detect(model, "");
    ck_assert_str_eq(listed(answer), "1 0.90 32,16,96,48");
    const uint8_t *row = minfer_image_pixels(minfer_answer_image(answer)) + 30 * 128;
    ck_assert_mem_eq(((uint8_t[]){row[31], row[32], row[63], row[64]}), "\0\1\1\0", 4);
}

static test_model *new_detr(void) {
    test_model *model = new_detector();
    input(model, "pixel_mask", MINFER_INT64, "1x64x64");
    fixed_output(model, "logits", MINFER_FLOAT32, "1x2x3", VALUES(0, log(8), 0, -9, -9, 5));
    fixed_output(model, "pred_boxes", MINFER_FLOAT32, "1x2x4",
                 VALUES(0.5, 0.5, 0.25, 0.5, 0.5, 0.5, 1, 1));
    return model;
}

TEST(detr_takes_a_softmax_with_no_object) {
    save_text("labels.txt", "cat\ndog");
    const minfer_answer *answer = detect(new_detr(), "");
    ck_assert_str_eq(listed(answer), "1 0.80 48,16,80,48");
    ck_assert_str_eq(minfer_answer_label(answer, 0), "dog");
}

TEST(its_descendants_label_every_logit_and_take_a_sigmoid) {
    save_text("labels.txt", "cat\ndog\nowl");
    assert_finds(new_detr(), "", "2 0.99 0,0,128,64; 1 0.89 48,16,80,48");
}

TEST(without_labels_logits_that_are_mostly_negative_take_a_sigmoid) {
    test_model *model = new_detector();
    fixed_output(model, "logits", MINFER_FLOAT32, "1x3x4",
                 VALUES(-5, log(4), -6, -7, -2, -9, -9, -9, -9, -9, -9, -3));
    fixed_output(model, "pred_boxes", MINFER_FLOAT32, "1x3x4", ALL(0.5));
    assert_finds(model, "", "1 0.80 32,16,96,48");
    assert_finds(new_detr(), "", "1 0.80 48,16,80,48");
}

static test_model *new_rf_detr(void) {
    test_model *model = new_detector();
    fixed_output(model, "dets", MINFER_FLOAT32, "1x2x4",
                 VALUES(0.5, 0.5, 1, 1, 0.5, 0.5, 0.25, 0.5));
    fixed_output(model, "labels", MINFER_FLOAT32, "1x2x3", VALUES(-9, -1, -9, log(3), log(9), -9));
    return model;
}

TEST(rf_detr_s_labels_are_logits_and_a_box_may_have_two_classes) {
    save_text("labels.txt", "cat\ndog");
    assert_finds(new_rf_detr(), "", "1 0.90 48,16,80,48; 0 0.75 48,16,80,48");
}

TEST(rf_detr_has_metadata_and_a_mask_for_each_box) {
    test_model *model = new_rf_detr();
    metadata(model, "rfdetr_inference",
             "{\"outputs\": {\"pred_boxes\": \"dets\"}, \"means\": [0.1, 0.2, 0.3], "
             "\"stds\": [1, 1, 1], \"class_id_to_name\": {\"0\": \"cat\", \"1\": \"dog\"}}");
    const table masks = new_table(2, 64, false);
    for (size_t cell = 0; cell < 128; cell++)
        masks.values[cell] = cell < 64 || cell % 8 < 2 ? 5 : -5;
    fixed_output(model, "masks", MINFER_FLOAT32, "1x2x8x8", NUMBERS(masks.values, 128));
    assert_has(minfer_recipe_summary(recipe_for(model, "")),
               "metadata: detect, rf-detr, stretch, opencv-linear", "mean 0.1,0.2,0.3");
    const minfer_answer *answer = detect(model, "");
    ck_assert_str_eq(minfer_answer_label(answer, 0), "dog");
    ck_assert_mem_eq(minfer_image_pixels(minfer_answer_image(answer)) + 31, "\1\0", 2);
}

/* One face, in the second row and third column of the grid of stride 16. */
static test_model *new_yunet(double objectness) {
    const char *const names[] = {"cls", "obj", "bbox", "kps"};
    const test_data face[] = {VALUES(0.9), VALUES(objectness), VALUES(0.5, 0.25, 0, log(0.5)),
                              VALUES(0, 0, 1, 0, 0.5, 0.25, 0, 0.5, 1, 0.5)};
    test_model *model = new_detector();
    for (size_t head = 0; head < 4; head++) {
        for (size_t stride = 8; stride <= 32; stride *= 2) {
            const table cells = new_table(64 / stride * (64 / stride), face[head].count, false);
            if (stride == 16)
                set_row(cells, 4 + 2, face[head]);
            table_output(model, text("%s_%zu", names[head], stride), cells);
        }
    }
    return model;
}

TEST(yunet_s_heads_are_decoded) {
    test_model *model = new_yunet(0.625);
    const minfer_answer *answer = detect(model, "");
    ck_assert_str_eq(listed(answer), "0 0.75 64,32,96,48");
    ck_assert_str_eq(minfer_answer_label(answer, 0), "face");
    assert_close("keypoints", minfer_answer_keypoints(answer, 0),
                 (float[]){64, 32, 1, 96, 32, 1, 80, 40, 1, 64, 48, 1, 96, 48, 1}, 15, 0, 0);
    assert_has(minfer_recipe_summary(recipe_for(model, "")), "yunet",
               "top-left, pad 0, opencv-linear, bgr, scale 1,");
    assert_image_error(try_answer(new_yunet(7), ""), "'obj_16'", "it has 7");
}

TEST(ssd_has_a_background_and_fractions) {
    save_text("labels.txt", "face");
    test_model *model = new_detector();
    fixed_output(model, "scores", MINFER_FLOAT32, "1x3x2", VALUES(0.99, 0.01, 0.2, 0.8, 0.1, 0.9));
    fixed_output(model, "boxes", MINFER_FLOAT32, "1x3x4",
                 VALUES(0, 0, 1, 1, 0.25, 0.25, 0.5, 0.8, 0.25, 0.25, 0.5, 0.75));
    const minfer_answer *answer = detect(model, "");
    ck_assert_str_eq(listed(answer), "1 0.90 32,16,64,48");
    ck_assert_str_eq(minfer_answer_label(answer, 0), "face");
}

TEST(a_split_yolo_head_gives_centres_along_the_last_axis) {
    const table boxes = new_table(CELLS, 4, true), scores = new_table(CELLS, 80, true);
    for (size_t row = 0; row < CELLS; row++)
        set_row(boxes, row, VALUES(30, 30, 20, 10));
    set_row(scores, 9, VALUES(0, 0, 0.9));
    test_model *model = new_detector();
    fixed_output(model, "boxes", MINFER_FLOAT32, "1x4x84", NUMBERS(boxes.values, 4 * CELLS));
    fixed_output(model, "scores", MINFER_FLOAT32, "1x80x84", NUMBERS(scores.values, 80 * CELLS));
    assert_finds(model, "", "2 0.90 40,25,80,35");
}

TEST(torchvision_gives_a_label_and_a_score_for_each_box) {
    test_model *model = new_detector();
    fixed_output(model, "boxes", MINFER_FLOAT32, "2x4", VALUES(10, 20, 30, 40, 0, 0, 8, 8));
    fixed_output(model, "labels", MINFER_INT64, "2", VALUES(17, 3));
    fixed_output(model, "scores", MINFER_FLOAT32, "2", VALUES(0.9, 0.4));
    assert_finds(model, "", "17 0.90 20,20,60,40");
}

TEST(tensorflow_gives_y_before_x) {
    test_model *model = image_model(MINFER_UINT8, "1x64x64x3");
    fixed_output(model, "num_detections", MINFER_FLOAT32, "1", VALUES(1));
    fixed_output(model, "detection_boxes", MINFER_FLOAT32, "1x2x4",
                 VALUES(0, 0.5, 0.25, 1, 0, 0, 0, 0));
    fixed_output(model, "detection_classes", MINFER_FLOAT32, "1x2", VALUES(5, 1));
    fixed_output(model, "detection_scores", MINFER_FLOAT32, "1x2", VALUES(0.9, 0));
    assert_finds(model, "", "5 0.90 64,0,128,16");
}
