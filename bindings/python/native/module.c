/* The extension module: errors, and the lives of models and sessions. */
#define NATIVE_IMPORTS_NUMPY
#include "native.h"

#include <string.h>

PyObject *to_text(const char *text) {
    return text ? PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "backslashreplace")
                : Py_NewRef(Py_None);
}

static PyObject *raise_message(const char *function, minfer_status status, PyObject *message) {
    PyObject *errors = message ? PyImport_ImportModule("minfer.errors") : NULL;
    PyObject *error = errors ? PyObject_CallMethod(errors, function, "iO", status, message) : NULL;
    if (error)
        PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    Py_XDECREF(error);
    Py_XDECREF(errors);
    Py_XDECREF(message);
    return NULL;
}

PyObject *raise_from(const char *function, minfer_status status) {
    return raise_message(function, status, to_text(minfer_last_error()));
}

PyObject *raise_status(minfer_status status) {
    return raise_from("from_status", status);
}

PyObject *raise_misuse(PyObject *message) {
    return raise_message("from_status", MINFER_ERROR_ARGUMENT, message);
}

PyObject *none_or_raise(minfer_status status) {
    return status == MINFER_OK ? Py_NewRef(Py_None) : raise_status(status);
}

static void free_value(PyObject *capsule) {
    minfer_value_free(PyCapsule_GetPointer(capsule, VALUE));
}

PyObject *hold_value(minfer_value *value) {
    PyObject *capsule = PyCapsule_New(value, VALUE, free_value);
    if (!capsule)
        minfer_value_free(value);
    return capsule;
}

/* From a list of keys and values, in which a key may come twice. */
static minfer_options *read_options(PyObject *list) {
    minfer_options *options = minfer_options_new();
    if (!options)
        PyErr_NoMemory();
    for (Py_ssize_t i = 0; options && i < PyList_Size(list); i++) {
        const char *key, *value;
        const minfer_status status = PyArg_ParseTuple(PyList_GetItem(list, i), "ss", &key, &value)
                                         ? minfer_options_set(options, key, value)
                                         : MINFER_OK;
        if (status != MINFER_OK)
            raise_status(status);
        if (PyErr_Occurred()) {
            minfer_options_free(options);
            options = NULL;
        }
    }
    return options;
}

static void close_model(PyObject *capsule) {
    minfer_close(PyCapsule_GetPointer(capsule, MODEL));
}

static PyObject *native_open(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const char *source;
    Py_ssize_t size;
    int is_path;
    PyObject *settings;
    if (!PyArg_ParseTuple(arguments, "y#pO!", &source, &size, &is_path, &PyList_Type, &settings))
        return NULL;
    if (is_path && strlen(source) != (size_t)size)
        return PyErr_Format(PyExc_ValueError, "the path has a null character");
    minfer_options *options = read_options(settings);
    if (!options)
        return NULL;

    minfer_model *model;
    PyThreadState *interpreter = PyEval_SaveThread();
    const minfer_status status = is_path
                                     ? minfer_open(source, options, &model)
                                     : minfer_open_memory(source, (size_t)size, options, &model);
    PyEval_RestoreThread(interpreter);
    minfer_options_free(options);
    if (status != MINFER_OK)
        return raise_from("from_opening", status);
    PyObject *capsule = PyCapsule_New(model, MODEL, close_model);
    if (!capsule)
        minfer_close(model);
    else if (minfer_opset(model) > minfer_latest_opset() &&
             PyErr_WarnFormat(PyExc_UserWarning, 4,
                              "the model has opset %d, which is newer than this minfer; its "
                              "operators run as in opset %d",
                              minfer_opset(model), minfer_latest_opset()) < 0)
        Py_CLEAR(capsule);
    return capsule;
}

static void free_session(PyObject *capsule) {
    minfer_session_free(PyCapsule_GetPointer(capsule, SESSION));
}

/* The capsule's context is the model, which the session keeps alive. */
static PyObject *native_new_session(PyObject *Py_UNUSED(module), PyObject *model_capsule) {
    minfer_model *model = PyCapsule_GetPointer(model_capsule, MODEL);
    if (!model)
        return NULL;
    minfer_session *session;
    const minfer_status status = minfer_session_new(model, NULL, &session);
    if (status != MINFER_OK)
        return raise_status(status);
    PyObject *capsule = PyCapsule_New(session, SESSION, free_session);
    if (capsule)
        PyCapsule_SetContext(capsule, model);
    else
        minfer_session_free(session);
    return capsule;
}

static PyObject *native_trim(PyObject *Py_UNUSED(module), PyObject *capsule) {
    minfer_session *session = PyCapsule_GetPointer(capsule, SESSION);
    if (!session)
        return NULL;
    minfer_trim(session);
    return Py_NewRef(Py_None);
}

static PyObject *native_count_devices(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(arguments)) {
    size_t count;
    const minfer_status status = minfer_count_devices(&count);
    return status == MINFER_OK ? PyLong_FromSize_t(count) : raise_status(status);
}

static PyObject *native_version(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(arguments)) {
    return to_text(minfer_version());
}

static PyMethodDef functions[] = {
    {"convert", native_convert, METH_VARARGS},
    {"describe", native_describe, METH_O},
    {"element_types", native_element_types, METH_NOARGS},
    {"new_session", native_new_session, METH_O},
    {"open", native_open, METH_VARARGS},
    {"run", (PyCFunction)(void (*)(void))native_run, METH_FASTCALL},
    {"steps", native_steps, METH_O},
    {"trim", native_trim, METH_O},
    {"version", native_version, METH_NOARGS},
    {"count_devices", native_count_devices, METH_NOARGS},
    {NULL},
};

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "minfer._native",
                                     .m_size = -1, .m_methods = functions};
    import_array();
    PyObject *module = find_main_thread() ? PyModule_Create(&definition) : NULL;
    if (module && PyModule_AddFunctions(module, state_functions) < 0)
        Py_CLEAR(module);
    return module;
}
