/* Photos as they come: every format gives the same upright pixels, and a bad file its cause. */
#include "tests/tools/recipes.h"

static minfer_status try_decode(const minfer_recipe *recipe, message file) {
    minfer_image *image;
    const minfer_status status = minfer_image_decode(recipe, file.bytes, file.size, &image);
    ck_assert(status == MINFER_OK || !image);
    minfer_image_free(image);
    return status;
}

static const char *const format_names[FORMAT_COUNT] = {"JPEG", "JPEG", "PNG", "BMP",
                                                       "GIF",  "WebP", "PPM"};

TEST(lossless_forms_give_the_same_pixels) {
    const picture photo = ramp_picture(19, 13);
    const png_form forms[] = {
        {0}, {.palette = true}, {.alpha = true}, {.deep = true}, {.alpha = true, .deep = true}};
    for (size_t i = 0; i < MF_COUNT_OF(forms); i++)
        assert_same_picture(decoded(as_png(photo, forms[i])), photo, 0);
    assert_same_picture(decoded(as_ppm(photo)), photo, 0);
    assert_same_picture(decoded(as_bmp(photo)), photo, 0);
    assert_same_picture(decoded(as_gif(photo)), photo, 0);
    assert_same_picture(decoded(as_webp(photo, true)), photo, 0);
}

TEST(lossy_forms_give_nearly_the_same_pixels) {
    const picture photo = ramp_picture(67, 45);
    const jpeg_form forms[] = {{0}, {.progressive = true}, {.inked = true}};
    for (size_t i = 0; i < MF_COUNT_OF(forms); i++)
        assert_same_picture(decoded(as_jpeg(photo, forms[i])), photo, 5);
    assert_same_picture(decoded(as_webp(photo, false)), photo, 10);
}

TEST(grey_fills_all_three_channels) {
    const picture grey = plain_picture(9, 5, 77, 77, 77);
    assert_same_picture(decoded(as_jpeg(grey, (jpeg_form){.grey = true})), grey, 1);
    assert_same_picture(decoded(as_png(grey, (png_form){.grey = true, .deep = true})), grey, 0);
    assert_same_picture(decoded(as_png(grey, (png_form){.grey = true, .alpha = true})), grey, 0);
}

TEST_EACH(each_exif_orientation_is_turned_upright, 8) {
    const picture photo = ramp_picture(40, 24), stored = as_stored(photo, _i + 1);
    assert_same_picture(decoded(as_jpeg(stored, (jpeg_form){.orientation = _i + 1})), photo, 6);
    assert_same_picture(decoded(as_png(stored, (png_form){.orientation = _i + 1})), photo, 0);
}

TEST_EACH(xmp_gives_the_orientation_where_exif_does_not, 3) {
    static const char *const packets[] = {"<rdf:Description tiff:Orientation=\"6\"/>",
                                          "<rdf:Description tiff:Orientation = '6'/>",
                                          "<tiff:Orientation>6</tiff:Orientation>"};
    const char *xmp = packets[_i];
    const picture photo = ramp_picture(40, 24), stored = as_stored(photo, 6);
    assert_same_picture(decoded(as_jpeg(stored, (jpeg_form){.xmp = xmp})), photo, 6);
    assert_same_picture(decoded(as_png(stored, (png_form){.xmp = xmp, .deflates_xmp = _i})), photo,
                        0);
    assert_same_picture(decoded(as_webp_with_xmp(stored, xmp)), photo, 0);

    assert_same_picture(decoded(as_jpeg(photo, (jpeg_form){.orientation = 1, .xmp = xmp})), photo,
                        6);
    assert_same_picture(decoded(as_png(photo, (png_form){.orientation = 1, .xmp = xmp})), photo, 0);
    assert_same_picture(decoded(as_png(photo, (png_form){.xmp = "tiff:Orientation='66'"})), photo,
                        0);
}

#define FILE_OF(literal)                                                                           \
    (message) {                                                                                    \
        (uint8_t *)(literal), sizeof(literal) - 1                                                  \
    }

TEST(netpbm_has_comments_grey_and_any_depth) {
    const picture colour = {1, 1, (uint8_t[]){255, 10, 128}};
    assert_same_picture(decoded(FILE_OF("P6 # by 7\r\n1\t1\n#\n255\n\xFF\n\x80")), colour, 0);
    assert_same_picture(decoded(FILE_OF("P6\n1 1\n65535\n\xFF\xFF\n\n\x80\x80")), colour, 0);
    assert_same_picture(decoded(FILE_OF("P6\r\n1 1\r\n255\r\n\xFF\n\x80")), colour, 0);
    assert_same_picture(decoded(FILE_OF("P5\r1 1\r255\r\n")),
                        (picture){1, 1, (uint8_t[]){10, 10, 10}}, 0);
    assert_same_picture(decoded(FILE_OF("P5 2 1 15 \3\77")),
                        (picture){2, 1, (uint8_t[]){51, 51, 51, 255, 255, 255}}, 0);
    assert_image_error(try_decode(NULL, FILE_OF("P6 1 1 65536 ......")), "PPM", "damaged");
    assert_image_error(try_decode(NULL, FILE_OF("P6 1 1 255")), "PPM", "damaged");
    assert_image_error(try_decode(NULL, FILE_OF("P5 1 99999999999 255 .")), "PGM", "damaged");
}

TEST(an_orientation_out_of_range_is_ignored) {
    const picture photo = ramp_picture(6, 4);
    assert_same_picture(decoded(as_png(photo, (png_form){.orientation = 9})), photo, 0);
}

TEST_EACH(a_truncated_file_is_refused, MF_COUNT_OF(format_names)) {
    picture noise = ramp_picture(16, 16);
    for (size_t i = 0; i < 16 * 16 * 3; i++)
        noise.pixels[i] = (uint8_t)random_int(0, 255);
    message file = in_format(noise, _i);
    ck_assert_str_eq(minfer_image_format(file.bytes, file.size), format_names[_i]);
    for (file.size = file.size * 7 / 8; file.size > 20; file.size /= 2)
        assert_image_error(try_decode(NULL, file), format_names[_i]);
}

TEST(a_jpeg_needs_no_end_marker_and_may_have_a_trailer) {
    const picture photo = ramp_picture(40, 24);
    message file = as_jpeg(photo, (jpeg_form){0});
    put_raw(&file, "a phone's video clip", 20);
    assert_same_picture(decoded(file), photo, 6);
    file.size -= 22;
    assert_same_picture(decoded(file), photo, 6);
}

TEST_EACH(the_limit_on_pixels_holds_in_each_format, MF_COUNT_OF(format_names)) {
    const message file = in_format(ramp_picture(10, 8), _i);
    test_model *model = colour_classifier("1x3x2x2");
    assert_image_ok(try_decode(recipe_for(model, "max_pixels=80"), file));
    assert_image_error(try_decode(recipe_for(model, "max_pixels=79"), file), "10x8", "79 pixels");
}

TEST(other_formats_are_refused_by_name) {
    static const struct {
        char bytes[32];
        const char *named;
    } files[] = {{"\0\0\0\030ftypheic\0\0\0\0mif1heic", "HEIC"},
                 {"\0\0\0\030ftypmif1\0\0\0\0mif1heic", "HEIC"},
                 {"\0\0\0\034ftypavif\0\0\0\0avifmif1", "AVIF"},
                 {"\0\0\0\034ftypmif1\0\0\0\0mif1avif", "AVIF"},
                 {"II*\0\010", "TIFF"},
                 {"<!DOCTYPE html>", "not a JPEG, PNG, BMP, GIF, WebP or PPM"}};
    for (size_t i = 0; i < MF_COUNT_OF(files); i++)
        assert_image_error(try_decode(NULL, (message){(uint8_t *)files[i].bytes, 32}),
                           files[i].named);
    assert_image_error(try_decode(NULL, (message){(uint8_t *)"", 0}), "empty");
}
