/* An app as MSVC would build it: Microsoft's dialect and ABI, and an import library. It has no C
 * library, since that comes only with Visual Studio. It ends with 0 if the DLLs see a cat. */
#include <minfer_image.h>

__declspec(dllimport) __declspec(noreturn) void ExitProcess(unsigned status);

int _fltused; /* Microsoft's C library would define it */

enum {
    FIRST_CAT = 281,
    LAST_CAT = 285
};

void start(void) {
    minfer_model *model;
    minfer_session *session;
    minfer_frame *frame;
    minfer_answer *answer;
    minfer_recipe *recipe = minfer_recipe_new();
    /* UTF-8 for the names that tools/stages/windows gives them. */
    const char *path = "mod\xC3\xA8le.onnx", *photo = "\xE7\x8C\xAB.jpg";
    if (minfer_open(path, NULL, &model) || minfer_session_new(model, NULL, &session) ||
        minfer_recipe_complete(recipe, model, path) ||
        minfer_frame_from_file(recipe, photo, &frame) || minfer_frame_run(frame, session, &answer))
        ExitProcess(1);
    const size_t best = minfer_answer_index(answer, 0);
    ExitProcess(best >= FIRST_CAT && best <= LAST_CAT && minfer_answer_score(answer, 0) > 0.5F ? 0
                                                                                               : 2);
}
