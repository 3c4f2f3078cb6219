/* A classifier's scores, and label files as they come. */
#include "tests/tools/recipes.h"

static const minfer_answer *classify(minfer_dtype dtype, const char *shape, test_data scores,
                                     const char *settings) {
    test_model *model = image_model(MINFER_FLOAT32, "1x3x2x2");
    fixed_output(model, "y", dtype, shape, scores);
    return answer_for(model, settings, ramp_picture(2, 2));
}

static void assert_best(const minfer_answer *answer, size_t index, double score) {
    ck_assert_uint_eq(minfer_answer_index(answer, 0), index);
    ck_assert_double_eq_tol(minfer_answer_score(answer, 0), score, 1e-3);
}

TEST(logits_get_a_softmax) {
    assert_best(classify(MINFER_FLOAT32, "1x3", VALUES(0, log(6), log(3)), ""), 1, 0.6);
    assert_best(classify(MINFER_FLOAT32, "1x2", VALUES(-1, 2), ""), 1, 0.9526); /* sums to 1 */
    assert_best(classify(MINFER_FLOAT32, "1x2", VALUES(log(0.8), log(0.2)), ""), 0, 0.8);
    assert_best(classify(MINFER_FLOAT32, "1x2", VALUES(1e30, 3), ""), 0, 1);
}

TEST(a_softmax_is_not_repeated) {
    assert_best(classify(MINFER_FLOAT32, "1x3", VALUES(0.1, 0.2, 0.7), ""), 2, 0.7);
    assert_best(classify(MINFER_FLOAT16, "1x3x1x1", VALUES(0.1, 0.2, 0.7), ""), 2, 0.7);
    assert_best(classify(MINFER_UINT8, "1x3", VALUES(0, 204, 50), ""), 1, 0.8);
}

TEST(a_sigmoid_for_each_class_gets_no_softmax) {
    const test_data scores = VALUES(0.9, 0.8, 0, 0.1, 0.7, 0, 0, 0.2);
    assert_best(classify(MINFER_FLOAT32, "1x8", scores, ""), 0, 0.9);
    assert_best(classify(MINFER_FLOAT32, "1x2", VALUES(0.9, 0.9), ""), 0, 0.5);
}

TEST(the_activation_can_be_chosen) {
    assert_best(classify(MINFER_FLOAT32, "1x2", VALUES(0, log(3)), "activation=sigmoid"), 1, 0.75);
    assert_best(classify(MINFER_FLOAT32, "1x2", VALUES(7, 3), "activation=none"), 0, 7);
    assert_best(classify(MINFER_FLOAT32, "1x1", VALUES(log(4)), "task=classify"), 0, 0.8);
}

TEST(top_and_threshold_cut_the_list) {
    const test_data scores = VALUES(0.05, 0.3, 0.05, 0.4, 0.1, 0.05, 0.05);
    ck_assert_uint_eq(minfer_answer_count(classify(MINFER_FLOAT32, "1x7", scores, "")), 5);
    ck_assert_uint_eq(minfer_answer_count(classify(MINFER_FLOAT32, "1x7", scores, "top=99")), 7);
    const minfer_answer *answer = classify(MINFER_FLOAT32, "1x7", scores, "threshold=0.2");
    ck_assert_uint_eq(minfer_answer_count(answer), 2);
    ck_assert_uint_eq(minfer_answer_index(answer, 1), 1);
    ck_assert_ptr_null(minfer_answer_label(answer, 0));
    ck_assert_ptr_null(minfer_answer_box(answer, 0));
}

TEST(imagenet_labels_are_built_in_with_or_without_a_background) {
    const minfer_answer *plain = classify(MINFER_FLOAT32, "1x1000", ALL(0), "top=1000");
    const minfer_answer *shifted = classify(MINFER_FLOAT32, "1x1001", ALL(0), "top=1001");
    ck_assert_str_eq(minfer_answer_label(plain, 285), "Egyptian cat");
    ck_assert_str_eq(minfer_answer_label(shifted, 968), "espresso");
}

#define FILE_OF(literal)                                                                           \
    { (uint8_t *)(literal), sizeof(literal) - 1 }

static const message label_files[] = {
    FILE_OF("a\nb c\n\xC3\xA9"),
    FILE_OF("a\r\nb c\r\n\xC3\xA9\r\n\r\n \r\n"),
    FILE_OF("a\rb c\r\xC3\xA9\r"),
    FILE_OF("\xEF\xBB\xBF"
            "a \n\tb c\n\xC3\xA9\n"),
    FILE_OF("\xFF\xFE"
            "a\0\n\0b\0 \0c\0\n\0\xE9\0"),
    FILE_OF("n01440764 a\nn01443537 b c\nn01484850\t\xC3\xA9\n"),
    FILE_OF("n01440764\u00A0a\nn01443537,\u202F b c\nn01484850\u3000\u00E9\n"),
    FILE_OF("0\u00A0a\u00A0\n\u20031:\u00A0b c\n2\u2009\u00E9\n\u00A0\n"),
    FILE_OF("0 a\n1: b c\n2,\xC3\xA9\n"),
    FILE_OF("2 \u00E9\n0 a\n1 b c\n"),
    FILE_OF("1: b c\n\n2: \u00E9\n\n0: a\n"),
    FILE_OF("3. \u00E9\n1) a\n2\tb c\n"),
    FILE_OF("01;n01443537 b c\n02;n01484850 \u00E9\n00;n01440764 a\n"),
    FILE_OF("id,name,\n2.0,\u00E9,\n,,\n\"0\",\"a\",\n1,\"b c\"\n"),
    FILE_OF("\"name\";\"id\"\n\"b c\";\"1\"\na;0\n\u00E9;2"),
    FILE_OF("b c,1\na: 0\n\u00E9\t2\n"),
    FILE_OF("id,name,colour\n2,\u00E9,red\n0,a,\"red,\ndark\"\n1, b c ,blue\n"),
    FILE_OF("sep=;\r\nMy classes;;\r\n\r\nColour;Class Name;Class ID\r\nx;b "
            "c;2\r\ny;a;1\r\nz;\u00E9;3"),
    FILE_OF("index\tmid\tdisplay_name\n0\t/m/1\ta\n1\t/m/2\tb c\n2\t/m/3\t\u00E9\n"),
    FILE_OF(",label,name\n0,1,b c\n1,0,a\n2,2,\u00E9\n"),
    FILE_OF("name,r,g,b\na,2,0,0\nb c,1,0,0\n\u00E9,0,0,0\n"),
    FILE_OF("tag_id,name,count\n470575,a,9\n212816,b c,8\n13197,\u00E9,7\n"),
    FILE_OF("1,n01443537,b c,0\n0,n01440764,a,0\n2,n01484850,\u00E9,0\n"),
    FILE_OF("Name\na\nb c\n\u00E9\n"),
    FILE_OF("[\"a\", \"b c\", \"\\u00e9\"]"),
    FILE_OF("{\"2\": [\"n3\", \"\xC3\xA9\"], \"0\": [\"n1\", \"a\"], \"1\": [\"n2\", \"b c\"]}"),
    FILE_OF("{0: 'a',\n 1: \"b c\",\n 2: '\\xe9',}"),
    FILE_OF("{\"id2label\": {\"0\": \"a\", \"1\": \"b c\", \"2\": \"\xC3\xA9\"}}"),
};

TEST_EACH(each_form_of_a_label_file_gives_the_same_labels, MF_COUNT_OF(label_files)) {
    save("labels.txt", label_files[_i]);
    const minfer_answer *answer = classify(MINFER_FLOAT32, "1x3", VALUES(3, 2, 1), "");
    ck_assert_str_eq(minfer_answer_label(answer, 0), "a");
    ck_assert_str_eq(minfer_answer_label(answer, 1), "b c");
    ck_assert_str_eq(minfer_answer_label(answer, 2), "\xC3\xA9");
    assert_lacks(minfer_recipe_summary(recipe_for(colour_classifier("1x3x2x2"), "")), "warning");
}

TEST_EACH(a_column_that_no_heading_chooses_is_told, 2) {
    save_text("labels.txt", text("%s1;b;y\n0;a;x\n2;c;z\n", _i ? "Nr;Tier;Farbe\n" : ""));
    const minfer_answer *answer = classify(MINFER_FLOAT32, "1x3", VALUES(3, 2, 1), "");
    ck_assert_str_eq(minfer_answer_label(answer, 0), "a");
    assert_has(minfer_recipe_summary(recipe_for(colour_classifier("1x3x2x2"), "")), "in column 2");
}

TEST_EACH(a_name_may_have_commas, 4) {
    static const char *const files[] = {"a, b\nc, d\ne, f", "0,a, b\n1,c\n2,d, e, f",
                                        "id,name\n0,a, b\n1,c\n2,d",
                                        "id,name,size\n0,\"a, b\",1\n1,c,2\n2,d,3"};
    save_text("labels.txt", files[_i]);
    ck_assert_str_eq(minfer_answer_label(classify(MINFER_FLOAT32, "1x3", VALUES(3, 2, 1), ""), 0),
                     "a, b");
}

TEST(labels_that_only_look_like_syntax_are_kept) {
    save_text("labels.txt", "[background]\n\n2 pence\n");
    const minfer_answer *answer = classify(MINFER_FLOAT32, "1x3", VALUES(3, 2, 1), "");
    ck_assert_str_eq(minfer_answer_label(answer, 0), "[background]");
    ck_assert_ptr_null(minfer_answer_label(answer, 1));
    ck_assert_str_eq(minfer_answer_label(answer, 2), "2 pence");
}

TEST(a_numbered_name_may_be_a_mark_or_hold_quotes) {
    save_text("labels.txt", "1 =\n0: :\n2,\"5\"\", flat\"\n");
    const minfer_answer *answer = classify(MINFER_FLOAT32, "1x3", VALUES(3, 2, 1), "");
    ck_assert_str_eq(minfer_answer_label(answer, 0), ":");
    ck_assert_str_eq(minfer_answer_label(answer, 1), "=");
    ck_assert_str_eq(minfer_answer_label(answer, 2), "5\", flat");
}

TEST(numbers_with_gaps_count_if_they_suit_the_classes) {
    save_text("labels.txt", "2 c\n0 a\n");
    const minfer_answer *answer = classify(MINFER_FLOAT32, "1x3", VALUES(3, 2, 1), "");
    ck_assert_str_eq(minfer_answer_label(answer, 0), "a");
    ck_assert_ptr_null(minfer_answer_label(answer, 1));
    ck_assert_str_eq(minfer_answer_label(answer, 2), "c");
}

TEST_EACH(numbers_that_may_be_part_of_the_names_stay_and_disorder_is_told, 4) {
    static const char *const files[] = {"1 euro\n2 euro\n5 euro", "1 euro\n10 euro\n2 euro",
                                        "1 euro\n3 euro\n2 euro", "1 euro\n0 euro\n1 cent"};
    save_text("labels.txt", files[_i]);
    const minfer_answer *answer = classify(MINFER_FLOAT32, "1x3", VALUES(3, 2, 1), "");
    ck_assert_str_eq(minfer_answer_label(answer, 0), "1 euro");
    const char *summary = minfer_recipe_summary(recipe_for(colour_classifier("1x3x2x2"), ""));
    ck_assert_int_eq(strstr(summary, "taken line by line") != NULL, _i > 0);
}

static const struct {
    const char *contents, *cause;
} bad_labels[] = {
    {"a\nb\n", "2 labels, but the model has 3 classes"},
    {"background\na\nb\nc\n", "may start with a background class"},
    {"\n\n", "no labels"},
    {"a\nb\ncaf\xE9\n", "line 3 is not UTF-8"},
    {"{0: 'a', 1: 'b", "malformed"},
    {"{\"a\": 0, \"b\": 1, \"c\": 2}", "map numbers to names"},
    {"{99999999999: 'a'}", "limit"},
};

TEST_EACH(a_bad_label_file_gets_its_cause, MF_COUNT_OF(bad_labels)) {
    save_text("labels.txt", bad_labels[_i].contents);
    minfer_recipe *recipe;
    assert_image_error(try_recipe(colour_classifier("1x3x2x2"), "", &recipe), bad_labels[_i].cause);
}
