// The least that an app does. It fails unless the classifier gives 1,000 scores that differ.
#include <minfer.h>

#include <stdio.h>

static float pixels[3 * 224 * 224];

int main(int argc, char **argv) {
    minfer_model *model = nullptr;
    minfer_session *session = nullptr;
    const int64_t dims[] = {1, 3, 224, 224};
    if (argc != 2 || minfer_open(argv[1], nullptr, &model) ||
        minfer_session_new(model, nullptr, &session) ||
        minfer_bind(session, minfer_value_name(minfer_input_info(model, 0)), MINFER_FLOAT32, dims,
                    4, pixels, sizeof pixels) ||
        minfer_run(session)) {
        puts(minfer_last_error());
        return 1;
    }
    const minfer_value *output = minfer_output(session, 0);
    const auto *scores = static_cast<const float *>(minfer_value_data(output));
    const bool sound = minfer_value_bytes(output) == 1000 * sizeof(float) &&
                       (scores[0] < scores[1] || scores[0] > scores[1]);
    minfer_session_free(session);
    minfer_close(model);
    return sound ? 0 : 1;
}
