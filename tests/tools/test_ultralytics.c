/* Ultralytics' metadata tells what its outputs hold, also where their shapes suggest otherwise. */
#include "tests/tools/detectors.h"

static test_model *end_to_end(table rows, const char *task) {
    test_model *model = by_ultralytics(detector_of(rows), task);
    metadata(model, "end2end", "True");
    return model;
}

/* 84 rows are as many as YOLOX's grids have, and 252 as YOLOv5's. */
TEST_EACH(end_to_end_rows_are_not_taken_for_grids, 6) {
    const table rows = new_table(_i % 2 ? CELLS : 3 * CELLS, 6, false);
    set_row(rows, 0, VALUES(10, 25, 30, 35, 0.9, 1));
    test_model *model = _i < 2 ? end_to_end(rows, "detect") : detector_of(rows);
    if (_i >= 4)
        metadata(by_ultralytics(model, "detect"), "args", "{'batch': 1, 'nms': True}");
    assert_finds(model, "", "1 0.90 20,18,60,38");
}

TEST(as_many_cells_as_columns_still_lie_along_the_last_axis) {
    const table rows = new_table(CELLS, 84, true);
    set_row(rows, 9, VALUES(20, 30, 20, 10, 0.1, 0.9));
    test_model *model = detector_of(rows);
    metadata(model, "task", "detect");
    metadata(model, "imgsz", "[64, 64]");
    assert_finds(model, "", "1 0.90 20,18,60,38");
}

/* Newer exports give a score and a class, and older ones a score for each class. Their head may be
 * named, or there may be no metadata at all. */
TEST_EACH(rt_detr_gives_centres_in_fractions_of_the_stretched_photo, 6) {
    const bool is_older = _i % 2;
    const table rows = new_table(CELLS, is_older && _i >= 4 ? 84 : 6, false);
    for (size_t row = 0; row < 2; row++)
        set_row(rows, row,
                is_older ? VALUES(0.5, 0.5, 0.25, 0.5, 0.1, 0.9)
                         : VALUES(0.5, 0.5, 0.25, 0.5, 0.9, 1));
    test_model *model = detector_of(rows);
    if (_i < 4)
        by_ultralytics(model, "detect");
    if (_i < 2)
        metadata(model, "head", "RTDETRDecoder");
    assert_finds(model, "", "1 0.90 48,16,80,48; 1 0.90 48,16,80,48");
}

TEST_EACH(keypoints_end_each_row_and_are_cut_to_the_photo, 2) {
    const table rows = new_table(CELLS, 6 + 2 * 3, !_i);
    set_row(rows, 9,
            _i ? VALUES(10, 25, 30, 35, 0.9, 1, 15, 28, 0.5, 70, 2, 0.25)
               : VALUES(20, 30, 20, 10, 0.1, 0.9, 15, 28, 0.5, 70, 2, 0.25));
    test_model *model = _i ? end_to_end(rows, "pose") : by_ultralytics(detector_of(rows), "pose");
    metadata(model, "kpt_shape", "[2, 3]");
    const minfer_answer *answer = detect(model, "");
    ck_assert_str_eq(listed(answer), "1 0.90 20,18,60,38");
    assert_close("keypoints", minfer_answer_keypoints(answer, 0),
                 (float[]){30, 24, 0.5F, 128, 0, 0.25F}, 6, 0, 0);
    ck_assert(!minfer_answer_keypoints(answer, 1) && !minfer_answer_corners(answer, 0));
}

TEST(a_pose_model_must_say_how_many_keypoints_it_has) {
    test_model *model = by_ultralytics(detector_of(new_table(CELLS, 12, true)), "pose");
    metadata(model, "kpt_shape", "[1, 6]");
    minfer_recipe *recipe;
    assert_image_error(try_recipe(model, "", &recipe), "kpt_shape", "'[1, 6]'");
}

/* The angle's cosine is 0.8, and its sine 0.6. */
TEST_EACH(a_rotated_box_has_corners_and_bounds, 2) {
    const table rows = new_table(CELLS, 7, !_i);
    set_row(rows, 9, VALUES(30, 22, 20, 10, _i ? 0.9 : 0.1, _i ? 1 : 0.9, atan2(3, 4)));
    test_model *model = _i ? end_to_end(rows, "obb") : by_ultralytics(detector_of(rows), "obb");
    const minfer_answer *answer = detect(model, "");
    ck_assert_str_eq(listed(answer), "1 0.90 38,0,82,32");
    assert_close("corners", minfer_answer_corners(answer, 0),
                 (float[]){70, 32, 82, 16, 50, -8, 38, 8}, 8, 0, 1e-4);
}

/* Equal boxes that are d apart along a side s overlap by 1 - sqrt(1 - exp(-1.5 d^2 / s^2)): 0.76
 * for a fifth of the side, and 0.54 for two fifths. */
TEST(rotated_boxes_are_duplicates_by_their_own_overlap_and_not_by_their_bounds) {
    const table rows = new_table(CELLS, 7, true);
    const double angle = atan2(3, 4);
    set_row(rows, 0, VALUES(20, 26, 25, 4, 0.9, 0, angle));
    set_row(rows, 1, VALUES(20, 26, 25, 4, 0.8, 0, -angle));
    set_row(rows, 2, VALUES(24, 29, 25, 4, 0.7, 0, angle));
    set_row(rows, 3, VALUES(28, 32, 25, 4, 0.6, 0, angle));
    test_model *model = by_ultralytics(detector_of(rows), "obb");
    ck_assert_uint_eq(minfer_answer_count(detect(model, "iou=0.75")), 2);
    ck_assert_uint_eq(minfer_answer_count(detect(model, "iou=0.77")), 4);
}

/* The boxes overlap by 0.6, which Ultralytics' own default of 0.7 would let pass. */
TEST(the_metadata_leaves_the_default_iou_as_it_is) {
    const table rows = new_table(CELLS, 6, true);
    set_row(rows, 0, VALUES(20, 30, 20, 10, 0.9));
    set_row(rows, 1, VALUES(25, 30, 20, 10, 0.8));
    test_model *model = by_ultralytics(detector_of(rows), "detect");
    ck_assert_uint_eq(minfer_answer_count(detect(model, "")), 1);
    ck_assert_uint_eq(minfer_answer_count(detect(model, "iou=0.7")), 2);
}

TEST(a_box_with_an_empty_mask_is_no_detection) {
    const table rows = new_table(300, 6 + 32, false);
    set_row(rows, 0, VALUES(10, 25, 30, 35, 0.9, 1, -1));
    set_row(rows, 1, VALUES(40, 25, 50, 35, 0.8, 0, 1));
    test_model *model = end_to_end(rows, "segment");
    fixed_output(model, "output1", MINFER_FLOAT32, "1x32x16x16", ALL(1));
    const minfer_answer *answer = detect(model, "");
    ck_assert_str_eq(listed(answer), "0 0.80 80,18,100,38");
    ck_assert_mem_eq(minfer_image_pixels(minfer_answer_image(answer)) + 20 * 128 + 79, "\0\1", 2);
}

TEST(depth_is_of_the_stretched_photo_with_its_corners_aligned) {
    test_model *model = by_ultralytics(image_model(MINFER_FLOAT32, "1x3x2x2"), "depth");
    fixed_output(model, "output0", MINFER_FLOAT32, "1x1x2x2", VALUES(1, 4, 7, 10));
    const minfer_answer *answer = answer_for(model, "", ramp_picture(4, 2));
    float depth[8];
    assert_image_ok(minfer_answer_map(answer, depth, 8));
    assert_close("depth", depth, (float[]){1, 2, 3, 4, 7, 8, 9, 10}, 8, 0, 1e-5);
}

TEST(semantic_classes_are_enlarged_by_the_cell_under_each_pixel_s_corner) {
    test_model *model = by_ultralytics(image_model(MINFER_FLOAT32, "1x3x2x2"), "semantic");
    fixed_output(model, "output0", MINFER_UINT8, "1x2x2", VALUES(0, 1, 1, 0));
    const minfer_image *mask = minfer_answer_image(answer_for(model, "", ramp_picture(3, 3)));
    ck_assert_mem_eq(minfer_image_pixels(mask), "\0\0\1\0\0\1\1\1\0", 9);
}

TEST(an_oblong_classifier_is_stretched) {
    test_model *model = by_ultralytics(colour_classifier("1x3x8x12"), "classify");
    assert_has(minfer_recipe_summary(recipe_for(model, "")), "classify, stretch, bilinear");
}

TEST(a_dynamic_export_gets_no_wider_bars_than_its_stride_needs) {
    test_model *model = by_ultralytics(image_model(MINFER_FLOAT32, "Nx3xHxW"), "detect");
    table_output(model, "output0", new_table(CELLS, 6, true));
    metadata(model, "imgsz", "[128, 128]");
    metadata(model, "stride", "32");
    const picture photo = ramp_picture(256, 100);
    ck_assert_int_eq(minfer_frame_dims(frame_of(recipe_for(model, ""), photo))[2], 64);
    ck_assert_int_eq(minfer_frame_dims(frame_of(recipe_for(model, "size=128"), photo))[2], 128);
}

TEST_EACH(semantic_segments_are_read_and_an_unknown_task_is_not, 2) {
    test_model *model = by_ultralytics(new_detector(), _i ? "flow" : "semantic");
    fixed_output(model, "output0", MINFER_UINT8, "1x64x64", ALL(1));
    assert_has(minfer_recipe_summary(recipe_for(model, "")),
               _i ? "metadata: raw" : "metadata: segment",
               _i ? "task 'flow' is not known" : "letterbox");
}
