/* Which of a profiled run's steps went to the device, and why the others stayed on the CPU. */
#ifndef CLI_REGIONS_H
#define CLI_REGIONS_H

#include <stdbool.h>

#include <minfer.h>

#include "json.h"

bool is_on_device(const minfer_step *step);
/* Whether it is an upload or a download. */
bool is_transfer(const minfer_step *step);

void regions_print(const minfer_model *model, const minfer_session *session);
void regions_add_json(cJSON *object, const minfer_session *session);

#endif
