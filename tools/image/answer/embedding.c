/* The vector that a model gives for a whole photo. */
#include <stdlib.h>

#include "answer/answer.h"

static minfer_status pool(const mfi_embedding_layout *layout, const mfi_numbers *output,
                          minfer_answer *answer) {
    const size_t size = layout->size, count = output->view.count;
    /* A size that follows the photo's is no embedding's. */
    if (count != size && (output->view.dims[3] != size || count == 0))
        return MINFER_OK;
    answer->embedding = mfi_allocate(size, sizeof(float));
    if (!answer->embedding)
        return OUT_OF_MEMORY();
    const size_t tokens = layout->averages ? count / size : 1;
    for (size_t token = 0; token < tokens; token++)
        for (size_t i = 0; i < size; i++)
            answer->embedding[i] += output->values[token * size + i] / (float)tokens;
    return MINFER_OK;
}

minfer_status mfi_read_embedding(const mfi_reading *from, minfer_answer *answer) {
    const mfi_embedding_layout *layout = &from->recipe->embedding;
    if (layout->size == 0)
        return MINFER_OK;
    mfi_numbers output = {0};
    minfer_status status =
        mfi_read_numbers(from->recipe, minfer_output(from->session, layout->output), &output);
    if (status == MINFER_OK)
        status = pool(layout, &output, answer);
    free(output.values);
    return status;
}

size_t minfer_recipe_embedding_size(const minfer_recipe *recipe) {
    return recipe ? recipe->embedding.size : 0;
}

const float *minfer_answer_embedding(const minfer_answer *answer) {
    return answer ? answer->embedding : NULL;
}
