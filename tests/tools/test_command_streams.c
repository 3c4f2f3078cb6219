/* Streams of frames: in from a pipe, and out with --frames. */
#include "tests/tools/recipes.h"

/* The classifier gives frame i the class i % 3. */
static picture frame_picture(size_t i) {
    return plain_picture(96, 64, i % 3 == 0 ? 255 : 0, i % 3 == 1 ? 255 : 0, i % 3 == 2 ? 255 : 0);
}

static message jpeg_frame(size_t i) {
    return as_jpeg(frame_picture(i), (jpeg_form){0});
}

static void append(message *to, message more) {
    put_raw(to, more.bytes, more.size);
}

static void append_text(message *to, const char *more) {
    put_raw(to, more, strlen(more));
}

static void save_inputs(message stream) {
    test_model *model = colour_classifier("1x3x4x4");
    metadata(model, "minfer.labels", "red\ngreen\nblue");
    save_model(model, "m.onnx");
    save("in", stream);
}

static void assert_frames(const char *out, size_t count) {
    size_t lines = 0;
    for (const char *at = out; (at = strchr(at, '\n')); at++, lines++) {
        ck_assert_double_eq(number_at(json_line(out, lines), "frame"), (double)lines);
        ck_assert_double_eq(number_at(json_line(out, lines), "classes.0.index"),
                            (double)(lines % 3));
    }
    ck_assert_uint_eq(lines, count);
}

TEST_EACH(every_frame_is_answered_in_order, FORMAT_COUNT) {
    message stream = {0};
    for (size_t i = 0; i < 14; i++)
        append(&stream, in_format(frame_picture(i), _i));
    save_inputs(stream);
    const outcome ran = succeed(text("cat in | minfer m.onnx - --json --threads %d", 1 + _i % 4));
    assert_frames(ran.out, 14);
    assert_lacks(ran.err, "passed over");
}

/* The writer waits for each answer before it sends more, so a read ahead would block both. */
TEST_EACH(a_frame_is_answered_before_the_next_comes, FORMAT_COUNT) {
    save_inputs(in_format(frame_picture(0), _i));
    save("second", in_format(frame_picture(1), _i));
    assert_frames(succeed("mkfifo answers; { for frame in in second; do cat $frame; "
                          "timeout 60 head -n 1 <&3 >>seen || exit; done; } 3<answers | "
                          "minfer m.onnx - --json --threads 2 >answers; cat seen")
                      .out,
                  2);
}

TEST(other_pipes_and_motion_jpeg_files_are_streams_too) {
    message stream = jpeg_frame(0);
    append(&stream, jpeg_frame(1));
    save_inputs(stream);
    assert_frames(succeed("mkfifo p; cat in >p & minfer m.onnx p --json").out, 2);
    assert_frames(succeed("cp in clip.MJPEG; minfer m.onnx clip.MJPEG --json").out, 2);
    assert_has(succeed("minfer m.onnx - --top 1 <in").out, "-\n", "\n-, frame 1\n");
    assert_has(succeed("minfer m.onnx /dev/stdin --csv <in").out, "image,frame,index",
               "\",1,1,\"green\"");
    assert_has(succeed("minfer m.onnx - --save s <in").out, "s/stdin.jpg", "s/stdin-1.jpg");
}

TEST(an_ip_camera_s_headers_are_passed_over) {
    message stream = {0};
    for (size_t i = 0; i < 4; i++) {
        append_text(&stream, "--BMP6 \r\nContent-Type: image/jpeg\r\n\r\n");
        append(&stream, in_format(frame_picture(i), (int[]){0, 1, 2, 6}[i]));
        append_text(&stream, "\r\n");
    }
    save_inputs(stream);
    assert_frames(succeed("minfer m.onnx - --json <in").out, 4);
}

TEST(a_ppm_s_header_may_have_windows_line_ends) {
    message stream = {0};
    for (size_t i = 0; i < 3; i++) {
        append_text(&stream, "P6\r\n96 64\r\n255\r\n");
        put_raw(&stream, frame_picture(i).pixels, 96 * 64 * 3);
    }
    save_inputs(stream);
    assert_frames(succeed("minfer m.onnx - --json <in").out, 3);
}

/* A JPEG with an application segment after its first marker. */
static message with_segment(message jpeg, uint8_t code, message segment) {
    const size_t length = segment.size + 2;
    message file = {0};
    put_raw(&file, (uint8_t[]){0xFF, 0xD8, 0xFF, code, (uint8_t)(length >> 8), (uint8_t)length}, 6);
    append(&file, segment);
    put_raw(&file, jpeg.bytes + 2, jpeg.size - 2);
    return file;
}

TEST(what_a_phone_puts_in_and_after_a_photo_is_no_frame) {
    /* A directory whose one field lists two images. The second's offset counts from "II". */
    uint8_t list[62] = "MPF\0II*\0\10\0\0\0\1\0\2\xB0\7\0\40\0\0\0\32\0\0\0";
    const message thumbnailed = with_segment(jpeg_frame(0), 0xE1, jpeg_frame(2));
    const size_t offset = thumbnailed.size + 4 + sizeof list - 10;
    list[54] = (uint8_t)offset;
    list[55] = (uint8_t)(offset >> 8);
    message stream = with_segment(thumbnailed, 0xE2, (message){list, sizeof list});
    append(&stream, jpeg_frame(2)); /* a gain map */
    put_raw(&stream, "\0\0\0\30ftypmp42\xFF\xD8\xFF\xE0\1\2 a clip", 25);
    append(&stream, jpeg_frame(1));
    save_inputs(stream);
    const outcome ran = succeed("minfer m.onnx - --json <in");
    assert_frames(ran.out, 2);
    assert_has(ran.err, "passed over 22 bytes");
}

TEST(a_damaged_frame_is_told_and_the_stream_goes_on) {
    message stream = jpeg_frame(0), cut = as_jpeg(ramp_picture(96, 64), (jpeg_form){0});
    cut.size -= 200;
    append(&stream, cut);
    append(&stream, jpeg_frame(2));
    append_text(&stream, "P6 96 64 255 too few");
    save_inputs(stream);
    const outcome ran = shell("minfer m.onnx - --json --threads 2 <in");
    ck_assert_int_eq(ran.status, 1);
    ck_assert_double_eq(number_at(json_line(ran.out, 1), "frame"), 2);
    ck_assert_double_eq(number_at(json_line(ran.out, 1), "classes.0.index"), 2);
    assert_has(ran.err, "-, frame 1: the JPEG file is truncated",
               "-, frame 3: the PPM file is truncated", "2 of 4 images failed");
}

/* The frame lacks the start of a header, all of one, or all of its pixels. */
TEST_EACH(a_ppm_that_is_cut_short_does_not_swallow_the_next, 4) {
    message stream = {0};
    for (size_t i = 0; i < 6; i++) {
        append(&stream, as_ppm(frame_picture(i)));
        stream.size -= i == 1 || i == 4 ? (size_t[]){3, 100, 9000, 96 * 64 * 3}[_i] : 0;
    }
    save_inputs(stream);
    const outcome ran = shell("minfer m.onnx - --json <in");
    ck_assert_int_eq(ran.status, 1);
    for (size_t line = 0; line < 4; line++) {
        const size_t frame = (size_t[]){0, 2, 3, 5}[line];
        ck_assert_double_eq(number_at(json_line(ran.out, line), "frame"), (double)frame);
        ck_assert_double_eq(number_at(json_line(ran.out, line), "classes.0.index"),
                            (double)(frame % 3));
    }
    assert_has(ran.err, "-, frame 1: the PPM file is truncated", "2 of 6 images failed");
    assert_lacks(ran.err, "passed over");
}

TEST(pixels_that_spell_a_header_do_not_cut_a_frame) {
    static const char header[] = "P6\n96 64\n255\n";
    message stream = {0};
    for (size_t i = 0; i < 3; i++) {
        const picture photo = frame_picture(i);
        memcpy(pixel_at(photo, 5, 5), header, sizeof header);
        append(&stream, as_ppm(photo));
    }
    save_inputs(stream);
    assert_frames(succeed("minfer m.onnx - --json <in").out, 3);
}

TEST(a_stream_of_no_images_fails_at_once) {
    save_inputs(jpeg_frame(0));
    assert_refused("yes 2>/dev/null | minfer m.onnx -", 1, "not a JPEG");
    assert_refused("minfer m.onnx - </dev/null", 1, "empty");
    assert_refused("echo --boundary | minfer m.onnx -", 1, "no image");
    assert_refused("minfer m.onnx gone.mjpeg", 1, "cannot read gone.mjpeg");
    assert_refused("echo P6 2000000000 2000000000 255 | minfer m.onnx -", 1, "limit");
}

TEST(a_video_s_error_shows_the_ffmpeg_lines) {
    save_inputs((message){(uint8_t *)"\0\0\0\30ftypisom\0\0\2\0", 16});
    assert_refused("cp in \"it's.mp4\"; minfer m.onnx it*", 1, "-i 'it'\\''s.mp4' -f image2pipe",
                   "--frames - | ffmpeg");
    assert_refused("minfer m.onnx - <in", 1, "this is video", "-i - -f image2pipe");
    assert_refused("printf '\\032E\\337\\243' >clip; minfer m.onnx clip", 1,
                   "-i clip -f image2pipe");
    assert_refused("printf 'G%187s' 1 2 3 4 >clip; minfer m.onnx clip", 1, "this is video");
}

TEST_EACH(frames_come_out_as_save_draws_them, 2) {
    message stream = {0};
    for (size_t i = 0; i < 5; i++)
        append(&stream, _i ? jpeg_frame(i) : as_ppm(frame_picture(i)));
    save_inputs(stream);
    assert_frames(succeed("minfer m.onnx - --frames out --save s --json --threads 3 <in").out, 5);
    const message out = load("out");
    ck_assert_str_eq(minfer_image_format(out.bytes, out.size), _i ? "JPEG" : "PPM");
    if (!_i)
        assert_same_picture(decoded(out), decoded(load("s/stdin.png")), 0);
    succeed("minfer m.onnx - --frames - <in | cmp - out");
    assert_frames(succeed("minfer m.onnx - --json <out").out, 5);
}

TEST(a_model_s_grey_picture_comes_out_as_a_colour_frame) {
    save_model(echo_model(MINFER_FLOAT32, "1x1x?x?"), "m.onnx");
    const picture grey = plain_picture(5, 3, 90, 90, 90);
    save("in", as_ppm(grey));
    succeed("minfer m.onnx in --task image --frames out");
    assert_same_picture(decoded(load("out")), grey, 0);
}

TEST(frames_go_nowhere_that_would_lose_something) {
    save_inputs(jpeg_frame(0));
    assert_refused("minfer m.onnx in --frames ./in", 1, "would overwrite");
    assert_refused("minfer m.onnx - --frames in <in", 1, "would overwrite");
    assert_refused("minfer m.onnx in --frames m.onnx", 1, "would overwrite");
    assert_refused("minfer m.onnx in --frames out.mp4", 1, "not a video", "yuv420p out.mp4");
    assert_refused("minfer m.onnx in --frames - --json", 2, "cannot share");
    assert_refused("minfer m.onnx in --frames - --task raw", 1, "nothing to draw");
    assert_refused("minfer m.onnx in --frames no/folder", 1, "cannot write no/folder");
    assert_has(on_terminal("! minfer m.onnx in --frames -"), "would write to the terminal");
    const outcome full = shell("minfer m.onnx in --frames /dev/full");
    ck_assert_int_eq(full.status, 1);
    assert_has(full.err, "cannot write the frames");
}
