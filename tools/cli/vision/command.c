/* `minfer MODEL`: describes the model. */
#include "commands.h"
#include "inputs.h"
#include "report.h"

static int answer(const arguments *call) {
    if (call->operand_count != 1)
        wrong_call("pass a model, or a command");
    return describe_model(call, call->operands[0]);
}

const command image_command = {
    .usage = "minfer MODEL",
    .description = "Runs ONNX models on the CPU.",
    .examples = "  minfer model.onnx\n",
    .flags = {generated_input_flags, model_flags},
    .run = answer,
};
