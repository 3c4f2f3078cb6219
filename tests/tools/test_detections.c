/* Each layout of detector gives boxes in the photo's own pixels. The canvas is 64x64, so grids of
 * stride 8, 16 and 32 have 84 cells, and the photo is 128 wide and 64 high. */
#include "tests/tools/recipes.h"

enum {
    CELLS = 84
};

typedef struct table {
    double *values;
    size_t rows, columns;
    bool transposed;
} table;

static table new_table(size_t rows, size_t columns, bool transposed) {
    return (table){test_alloc(rows * columns, sizeof(double)), rows, columns, transposed};
}

static void set_row(table in, size_t row, test_data cells) {
    for (size_t i = 0; i < cells.count; i++)
        in.values[in.transposed ? i * in.rows + row : row * in.columns + i] = cells.values[i];
}

static test_model *new_detector(void) {
    return image_model(MINFER_FLOAT32, "1x3x64x64");
}

static test_model *detector_of(table rows) {
    test_model *model = new_detector();
    fixed_output(model, "output0", MINFER_FLOAT32,
                 text("1x%zux%zu", rows.transposed ? rows.columns : rows.rows,
                      rows.transposed ? rows.rows : rows.columns),
                 NUMBERS(rows.values, rows.rows * rows.columns));
    return model;
}

static const minfer_answer *detect(test_model *model, const char *settings) {
    return answer_for(model, settings, ramp_picture(128, 64));
}

/* "class score left,top,right,bottom" for each. */
static const char *listed(const minfer_answer *answer) {
    const char *list = "";
    for (size_t i = 0; i < minfer_answer_count(answer); i++) {
        const float *box = minfer_answer_box(answer, i);
        list = text("%s%s%zu %.2f %.0f,%.0f,%.0f,%.0f", list, i ? "; " : "",
                    minfer_answer_index(answer, i), minfer_answer_score(answer, i), box[0], box[1],
                    box[2], box[3]);
    }
    return list;
}

static void assert_finds(test_model *model, const char *settings, const char *expected) {
    ck_assert_str_eq(listed(detect(model, settings)), expected);
}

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

TEST(keypoints_are_not_classes) {
    const table rows = new_table(CELLS, 5 + 2 * 3, true);
    set_row(rows, 9, VALUES(20, 30, 20, 10, 0.9, 15, 28, 1, 25, 32, 1));
    test_model *model = detector_of(rows);
    metadata(model, "task", "pose");
    metadata(model, "names", "{0: 'person'}");
    metadata(model, "kpt_shape", "[2, 3]");
    assert_finds(model, "", "0 0.90 20,18,60,38");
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
