/* `minfer bench --op`, which checks each result that it times, and what `info` says of precision.
 */
#include "tests/tools/program.h"

static const struct {
    const char *call;
    int rows;
    double work; /* operations, or bytes for bias-add, of the first row */
} calls[] = {
    {"matmul 2x5x7x9 --type f32 --type f16 --transpose ab --constant-b", 2, 2 * 2 * 5 * 7 * 9},
    {"brgemm 3x5x7x9 --type s8u8 --type bf16 --layout column", 2, 2 * 3 * 5 * 7 * 9},
    {"conv 1x4x6x6x8x1 --type f32 --layout nhwc", 1, 2 * 4 * 6 * 6 * 8},
    {"bias-add 2x3x4x5 --type f16 --layout nchw", 1, 2 * 2 * 2 * 3 * 4 * 5},
};

TEST_EACH(each_kernel_reports_its_rate_and_share, MF_COUNT_OF(calls)) {
    const cJSON *json = json_line(
        succeed(text("minfer bench --op %s --threads 1 --isa generic --json", calls[_i].call)).out,
        0);
    ck_assert_str_eq(text_at(json, "isa"), "generic");
    ck_assert_int_eq(cJSON_GetArraySize(json_at(json, "results")), calls[_i].rows);
    const cJSON *row = json_at(json, "results.0");
    const double rate = number_at(row, json_at(row, "gflops") ? "gflops" : "gb_per_second");
    ck_assert(is_close(rate * 1e6 * number_at(row, "ms"), calls[_i].work, 1e-4, 0));
    ck_assert(is_close(number_at(row, "share_of_peak"), rate / number_at(row, "peak"), 1e-4, 0));
}

TEST(wrong_kernel_calls_get_one_line) {
    assert_refused("minfer bench --op sort", 2, "matmul");
    assert_refused("minfer bench --op matmul 3x4", 2, "3x4");
    assert_refused("minfer bench --op matmul 4x4x4 --type u8s8", 2, "u8s8");
}

TEST(info_says_when_a_precision_is_not_used) {
    const char *call = "minfer info \"$SOURCE/models/classifier.onnx\" --isa generic --precision";
    assert_has(succeed(text("%s bf16", call)).out, "generic, f32 (bf16 would not be faster");
    assert_lacks(succeed(text("%s f32", call)).out, "faster");
}
