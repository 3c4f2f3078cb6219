/* Outputs that go into the caller's arrays, for one run. */
#include "native.h"

static bool overlap(PyArrayObject *a, PyArrayObject *b) {
    const uintptr_t first = (uintptr_t)PyArray_DATA(a), second = (uintptr_t)PyArray_DATA(b);
    return first < second ? second - first < (size_t)PyArray_NBYTES(a)
                          : first - second < (size_t)PyArray_NBYTES(b);
}

/* The name of the input that is this very tensor, as a decoder's past is its present. Null if there
 * is none, or if another input lies there too. */
static const char *aliased_input(const run_targets *targets, PyArrayObject *target) {
    const char *alias = NULL;
    for (Py_ssize_t i = 0; i < PyTuple_Size(targets->holders); i++) {
        PyArrayObject *input = (PyArrayObject *)PyTuple_GetItem(targets->holders, i);
        if (!PyArray_Check((PyObject *)input) || !overlap(input, target))
            continue;
        if (alias || PyArray_DATA(input) != PyArray_DATA(target) || !PyArray_ISALIGNED(target) ||
            !PyArray_EquivArrTypes(input, target) || !PyArray_SAMESHAPE(input, target))
            return NULL;
        alias = minfer_value_name(minfer_input_info(targets->model, (size_t)i));
    }
    return alias;
}

/* Null where the output has no target. */
static PyArrayObject *target_at(const run_targets *targets, size_t index) {
    PyObject *target = PyTuple_GetItem(targets->arrays, (Py_ssize_t)index);
    return target == Py_None ? NULL : (PyArrayObject *)target;
}

static minfer_status bind_target(const run_targets *targets, const char *name,
                                 PyArrayObject *target) {
    const char *alias = aliased_input(targets, target);
    const size_t bytes = (size_t)PyArray_NBYTES(target);
    if (!alias)
        return minfer_bind_output(targets->session, name, PyArray_DATA(target), bytes);
    const minfer_status status = minfer_state_tie(targets->session, alias, name);
    return status != MINFER_OK
               ? status
               : minfer_state_bind(targets->session, alias, dims_of(target),
                                   (size_t)PyArray_NDIM(target), PyArray_DATA(target), bytes);
}

bool bind_targets(const run_targets *targets) {
    for (size_t i = 0; i < minfer_output_count(targets->model); i++) {
        const minfer_value *declared = minfer_output_info(targets->model, i);
        PyArrayObject *target = target_at(targets, i);
        if (!target)
            continue;
        if (!can_borrow((PyObject *)target, declared) || !PyArray_ISWRITEABLE(target))
            return raise_misuse(PyUnicode_FromFormat(
                "output '%s' needs memory of %s that can be written", minfer_value_name(declared),
                minfer_dtype_name(minfer_value_dtype(declared))));
        const minfer_status status = bind_target(targets, minfer_value_name(declared), target);
        if (status != MINFER_OK)
            return raise_status(status);
    }
    return true;
}

bool check_targets(const run_targets *targets) {
    for (size_t i = 0; i < minfer_output_count(targets->model); i++) {
        const minfer_value *output = minfer_output(targets->session, i);
        PyArrayObject *target = target_at(targets, i);
        const int rank = minfer_value_rank(output);
        if (target && (PyArray_NDIM(target) != rank ||
                       !PyArray_CompareLists(PyArray_DIMS(target),
                                             (const npy_intp *)minfer_value_dims(output), rank)))
            return raise_misuse(PyUnicode_FromFormat(
                "output '%s' does not have the shape of the memory that is bound to it",
                minfer_value_name(output)));
    }
    return true;
}

void unbind_targets(const run_targets *targets) {
    for (size_t i = 0; i < minfer_input_count(targets->model); i++)
        minfer_state_tie(targets->session, minfer_value_name(minfer_input_info(targets->model, i)),
                         NULL);
    for (size_t i = 0; i < minfer_output_count(targets->model); i++)
        if (target_at(targets, i))
            minfer_bind_output(targets->session,
                               minfer_value_name(minfer_output_info(targets->model, i)), NULL, 0);
}
