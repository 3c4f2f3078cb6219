/* What the text of a path says, by the rules of POSIX or those of Windows. */
#ifndef MF_GRAPH_ONNX_PATHS_H
#define MF_GRAPH_ONNX_PATHS_H

#include "core/error.h"
#include "core/sizes.h"

/* The length of a path's folder with its last separator, or else of its drive. */
size_t mf_folder_length(const char *path, bool windows);

/* Fails unless the location of external data names a file below the model's folder. Where its links
 * lead is for the caller to check. */
minfer_status mf_check_location(const char *location, bool windows);

#endif
