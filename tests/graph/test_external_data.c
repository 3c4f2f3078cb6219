/* Weights in files beside the model. */
#include "tests/support/model.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static const float stored[] = {1, 2, 3, 4};

/* y = w, which lies at the location. */
static test_model *external(const char *shape, const char *location, const char *offset,
                            const char *length) {
    test_model *m = new_model(17);
    message w = tensor_header("w", MINFER_FLOAT32, shape);
    put_int(&w, 14, 1);
    put_message(&w, 13, entry_message("location", location));
    if (offset)
        put_message(&w, 13, entry_message("offset", offset));
    if (length)
        put_message(&w, 13, entry_message("length", length));
    put_message(graph_fields(m), 5, w);
    node(m, "y = Identity(w)");
    output(m, "y");
    return m;
}

static const char *save(const test_model *m, const char *name) {
    const message file = model_bytes(m);
    write_file(temporary_path(name), file.bytes, file.size);
    return temporary_path(name);
}

static void make_folder(const char *name) {
    ck_assert_int_eq(mkdir(temporary_path(name), S_IRWXU), 0);
}

static void make_link(const char *target, const char *name) {
    ck_assert_int_eq(symlink(target, temporary_path(name)), 0);
}

static minfer_status try_path(const char *path) {
    minfer_model *model;
    const minfer_status status = minfer_open(path, NULL, &model);
    minfer_close(model);
    return status;
}

/* Closes the model. */
static void expect_output(minfer_model *model, const float *wanted, size_t count) {
    minfer_session *session;
    assert_ok(minfer_session_new(model, NULL, &session));
    minfer_close(model);
    assert_ok(minfer_run(session));
    ck_assert_uint_eq(minfer_value_bytes(minfer_output(session, 0)), count * sizeof(float));
    assert_close("y", minfer_value_data(minfer_output(session, 0)), wanted, count, 0, 0);
    minfer_session_free(session);
}

static minfer_model *open_path(const char *path) {
    minfer_model *model;
    assert_ok(minfer_open(path, NULL, &model));
    return model;
}

TEST(data_is_read_from_its_offset_in_a_subfolder) {
    make_folder("my weights");
    write_file(temporary_path("my weights/w..bin"), stored, sizeof stored);
    const test_model *m = external("2", "./my weights/w..bin", "4", "8");
    expect_output(open_path(save(m, "model.onnx")), stored + 1, 2);
}

TEST(a_model_keeps_no_hold_on_its_files) {
    enum {
        COUNT = 5000
    };
    const float *numbers = random_floats(COUNT, -1, 1);
    char *unaligned = test_alloc(1 + COUNT * sizeof(float), 1);
    memcpy(unaligned + 1, numbers, COUNT * sizeof(float));
    write_file(temporary_path("w.bin"), unaligned, 1 + COUNT * sizeof(float));
    minfer_model *model = open_path(save(external("5000", "w.bin", "1", NULL), "model.onnx"));
    write_file(temporary_path("w.bin"), "", 0);
    write_file(temporary_path("model.onnx"), "", 0);
    expect_output(model, numbers, COUNT);
}

TEST(an_offset_may_be_past_4_gigabytes) {
    const int file = open(temporary_path("w.bin"), O_WRONLY | O_CREAT, S_IRWXU);
    ck_assert_int_ge(file, 0);
    const ssize_t written = pwrite(file, stored, sizeof stored, 5000000000);
    close(file);
    ck_assert_int_eq(written, sizeof stored);
    const char *path = save(external("4", "w.bin", "5000000000", "16"), "m.onnx");
    if (sizeof(size_t) < 8)
        assert_error(minfer_open(path, NULL, &(minfer_model *){NULL}), "w.bin",
                     "32-bit address space");
    else
        expect_output(open_path(path), stored, 4);
}

TEST(the_links_of_a_hugging_face_cache_are_followed) {
    make_folder("blobs");
    make_folder("snapshots");
    make_folder("snapshots/main");
    write_file(temporary_path("blobs/b2"), stored, sizeof stored);
    save(external("4", "model.onnx_data", NULL, NULL), "blobs/a1");
    make_link("../../blobs/a1", "snapshots/main/model.onnx");
    make_link("../../blobs/b2", "snapshots/main/model.onnx_data");
    expect_output(open_path(temporary_path("snapshots/main/model.onnx")), stored, 4);
}

#define REPOSITORY "models--owner--name/"
#define SNAPSHOT REPOSITORY "snapshots/main/onnx/"

/* The model and its data may each be in the shared store, or among the repository's own blobs. */
TEST_EACH(a_hugging_face_cache_may_share_its_blobs, 3) {
    const char *const folders[] = {"blobs",
                                   "blobs/aa",
                                   "blobs/bb",
                                   "models--other--name",
                                   "models--other--name/blobs",
                                   REPOSITORY,
                                   REPOSITORY "blobs",
                                   REPOSITORY "snapshots",
                                   REPOSITORY "snapshots/main",
                                   SNAPSHOT};
    for (size_t i = 0; i < MF_COUNT_OF(folders); i++)
        make_folder(folders[i]);
    const bool shares_model = _i != 0, shares_data = _i != 1;
    save(external("4", "data", NULL, NULL), shares_model ? "blobs/aa/aa1" : REPOSITORY "blobs/m");
    write_file(temporary_path(shares_data ? "blobs/bb/bb2" : REPOSITORY "blobs/d"), stored,
               sizeof stored);
    if (shares_model)
        make_link("../../blobs/aa/aa1", REPOSITORY "blobs/m");
    if (shares_data)
        make_link("../../blobs/bb/bb2", REPOSITORY "blobs/d");
    make_link("../../../blobs/m", SNAPSHOT "model.onnx");
    make_link("../../../blobs/d", SNAPSHOT "data");
    if (shares_data)
        assert_error(try_path(temporary_path(SNAPSHOT "model.onnx")), "leaves the model's folder");
    write_file(temporary_path("blobs/.huggingface-shared-blobs"), "1\n", 2);
    expect_output(open_path(temporary_path(SNAPSHOT "model.onnx")), stored, 4);

    const char *const outside[] = {"token", "models--other--name/blobs/d"};
    for (size_t i = 0; i < MF_COUNT_OF(outside); i++) {
        write_file(temporary_path(outside[i]), stored, sizeof stored);
        make_link(text("../../../../%s", outside[i]), text(SNAPSHOT "link%zu", i));
        assert_error(
            try_path(save(external("4", text("link%zu", i), NULL, NULL), SNAPSHOT "m.onnx")),
            "leaves the model's folder");
    }
}

TEST(a_link_to_the_model_finds_the_data_beside_its_target) {
    make_folder("store");
    write_file(temporary_path("store/w.bin"), stored, sizeof stored);
    save(external("4", "w.bin", NULL, NULL), "store/model.onnx");
    make_link("store/model.onnx", "current.onnx");
    expect_output(open_path(temporary_path("current.onnx")), stored, 4);
}

TEST(data_outside_the_folder_is_not_read) {
    make_folder("model");
    make_folder("model-private");
    write_file(temporary_path("model-private/w.bin"), stored, sizeof stored);
    make_link("../model-private/w.bin", "model/link.bin");
    make_link("../model-private", "model/door");
    const char *locations[] = {"../model-private/w.bin", "a/../../model-private/w.bin",
                               temporary_path("model-private/w.bin"), "link.bin", "door/w.bin"};
    for (size_t i = 0; i < MF_COUNT_OF(locations); i++)
        assert_error(try_path(save(external("4", locations[i], NULL, NULL), "model/m.onnx")),
                     locations[i], "leaves the model's folder");
}

static const char *const mistakes[][4] = {
    {"absent.bin", NULL, NULL, "'absent.bin': No such file"},
    {"", NULL, NULL, "no location"},
    {".", NULL, NULL, "folder"},
    {"w.bin", "4", NULL, "16 bytes are needed but 12 are present"},
    {"w.bin", "99", NULL, "0 are present from offset 99"},
    {"w.bin", "-1", NULL, "the offset '-1' is not a size"},
    {"w.bin", "0", "12", "the length is given as 12"},
};

TEST_EACH(a_mistake_names_the_weight, MF_COUNT_OF(mistakes)) {
    const char *const *row = mistakes[_i];
    write_file(temporary_path("w.bin"), stored, sizeof stored);
    assert_error(try_path(save(external("4", row[0], row[1], row[2]), "m.onnx")), "'w'", row[3]);
}

TEST(a_model_in_memory_has_no_folder) {
    expect_error(external("4", "w.bin", NULL, NULL), "opened by its path");
}
