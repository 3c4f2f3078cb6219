/* Binds a run's inputs: NumPy arrays are borrowed where they can be, and all else is copied. */
#include "native.h"

static bool holds_elements_of(PyObject *object, minfer_dtype dtype) {
    PyArrayObject *array = (PyArrayObject *)object;
    return PyArray_Check(object) && PyArray_IS_C_CONTIGUOUS(array) && PyArray_ISNOTSWAPPED(array) &&
           PyArray_EquivTypenums(PyArray_TYPE(array), numpy_type_of(dtype));
}

bool can_borrow(PyObject *object, const minfer_value *declared) {
    const minfer_dtype dtype = minfer_value_dtype(declared);
    return minfer_value_kind(declared) == MINFER_TENSOR && carrier_of(dtype) == dtype &&
           dtype != MINFER_STRING && !minfer_value_keys(declared) &&
           numpy_type_of(dtype) != NPY_NOTYPE && holds_elements_of(object, dtype);
}

/* ---- Copies. These give null after raising an exception. ---- */

static minfer_value *made_or_raise(minfer_status status, minfer_value **value) {
    if (status != MINFER_OK)
        raise_status(status);
    return status == MINFER_OK ? *value : NULL;
}

/* The UTF-8 of a str, or the contents of bytes. Anything else goes by its str(), as in ONNX
 * Runtime. What has to be made is put in the list, to keep it alive. */
static const char *text_of(PyObject *object, PyObject *made, Py_ssize_t *size) {
    if (object && PyBytes_Check(object)) {
        *size = PyBytes_Size(object);
        return PyBytes_AsString(object);
    }
    PyObject *other;
    if (object && PyUnicode_Check(object)) {
        const char *text = PyUnicode_AsUTF8AndSize(object, size);
        if (text)
            return text;
        /* It has lone surrogates, which stand for an output's bytes that were not UTF-8. */
        PyErr_Clear();
        other = PyUnicode_AsEncodedString(object, "utf-8", "surrogateescape");
    } else {
        other = PyObject_Str(object ? object : Py_None);
    }
    const int kept = other && PyList_Append(made, other) == 0;
    Py_XDECREF(other);
    return kept ? text_of(other, made, size) : NULL;
}

static minfer_value *new_strings(PyArrayObject *array) {
    /* A str() could change the array, so the objects are read from a copy. */
    PyArrayObject *copy = (PyArrayObject *)PyArray_NewCopy(array, NPY_CORDER);
    if (!copy)
        return NULL;
    const size_t count = (size_t)PyArray_SIZE(copy);
    const char **texts = PyMem_Calloc(count + 1, sizeof *texts);
    Py_ssize_t *sizes = PyMem_Calloc(count + 1, sizeof *sizes);
    PyObject *made = texts && sizes ? PyList_New(0) : PyErr_NoMemory();
    size_t done = 0;
    while (made && done < count &&
           (texts[done] = text_of(((PyObject **)PyArray_DATA(copy))[done], made, &sizes[done])))
        done++;
    minfer_value *value = NULL;
    if (made && done == count)
        made_or_raise(minfer_value_new_strings(dims_of(copy), (size_t)PyArray_NDIM(copy), texts,
                                               (const size_t *)sizes, &value),
                      &value);
    Py_XDECREF(made);
    Py_DECREF((PyObject *)copy);
    PyMem_Free((void *)texts);
    PyMem_Free(sizes);
    return value;
}

minfer_value *new_tensor(PyObject *object, minfer_dtype dtype) {
    PyArrayObject *array = (PyArrayObject *)object;
    if (!holds_elements_of(object, dtype)) {
        PyErr_Format(PyExc_TypeError, "the array cannot be read as this type");
        return NULL;
    }
    if (dtype == MINFER_STRING)
        return new_strings(array);
    const size_t count = (size_t)PyArray_SIZE(array), bytes = bytes_of(dtype, count);
    void *narrowed = NULL;
    if (carrier_of(dtype) != dtype && !(narrowed = PyMem_Malloc(bytes))) {
        PyErr_NoMemory();
        return NULL;
    }
    minfer_value *value = NULL;
    minfer_status status =
        narrowed ? minfer_convert(carrier_of(dtype), PyArray_DATA(array), dtype, narrowed, count)
                 : MINFER_OK;
    if (status == MINFER_OK)
        status = minfer_value_new_tensor(dtype, dims_of(array), (size_t)PyArray_NDIM(array),
                                         narrowed ? narrowed : PyArray_DATA(array), bytes, &value);
    PyMem_Free(narrowed);
    return made_or_raise(status, &value);
}

static minfer_value *new_sequence(PyObject *list, minfer_dtype dtype) {
    const size_t count = (size_t)PyList_Size(list);
    minfer_value **items = PyMem_Calloc(count + 1, sizeof(minfer_value *)), *sequence = NULL;
    size_t done = 0;
    while (items && done < count &&
           (items[done] = new_tensor(PyList_GetItem(list, (Py_ssize_t)done), dtype)))
        done++;
    if (!items)
        PyErr_NoMemory();
    else if (done == count)
        made_or_raise(
            minfer_value_new_sequence((const minfer_value *const *)items, count, &sequence),
            &sequence);
    while (done > 0)
        minfer_value_free(items[--done]);
    PyMem_Free((void *)items);
    return sequence;
}

/* From an array of keys and one of values. */
static minfer_value *new_map(PyObject *pair, const minfer_value *declared) {
    PyObject *arrays[2];
    if (!PyArg_ParseTuple(pair, "OO", &arrays[0], &arrays[1]))
        return NULL;
    minfer_value *keys = new_tensor(arrays[0], minfer_value_dtype(minfer_value_keys(declared)));
    minfer_value *values = keys ? new_tensor(arrays[1], minfer_value_dtype(declared)) : NULL,
                 *map = NULL;
    if (values)
        made_or_raise(minfer_value_new_map(keys, values, &map), &map);
    minfer_value_free(keys);
    minfer_value_free(values);
    return map;
}

/* ---- Binding. These give the object that holds the data. ---- */

static PyObject *bind_array(minfer_session *session, const minfer_value *declared,
                            PyObject *object) {
    PyArrayObject *array = (PyArrayObject *)object;
    /* ONNX Runtime takes one element of any rank for a scalar, and libraries rely on that. */
    const bool is_scalar = minfer_value_rank(declared) == 0 && PyArray_SIZE(array) == 1;
    const minfer_status status =
        minfer_bind(session, minfer_value_name(declared), minfer_value_dtype(declared),
                    dims_of(array), is_scalar ? 0 : (size_t)PyArray_NDIM(array),
                    PyArray_DATA(array), (size_t)PyArray_NBYTES(array));
    return status == MINFER_OK ? Py_NewRef(object) : raise_status(status);
}

static PyObject *bind_copy(minfer_session *session, const minfer_value *declared,
                           PyObject *object) {
    const char *name = minfer_value_name(declared);
    if (object == Py_None)
        return none_or_raise(minfer_unbind(session, name));
    const minfer_dtype dtype = minfer_value_dtype(declared);
    minfer_value *value = PyTuple_Check(object)  ? new_map(object, declared)
                          : PyList_Check(object) ? new_sequence(object, dtype)
                                                 : new_tensor(object, dtype);
    PyObject *holder = value ? hold_value(value) : NULL;
    const minfer_status status = holder ? minfer_bind_value(session, name, value) : MINFER_OK;
    if (status == MINFER_OK)
        return holder;
    raise_status(status);
    Py_DECREF(holder);
    return NULL;
}

/* `input` is the NodeArg, whose method turns anything else into one of the forms above. */
static PyObject *bind_input(minfer_session *session, const minfer_value *declared, PyObject *input,
                            PyObject *given) {
    if (can_borrow(given, declared))
        return bind_array(session, declared, given);
    PyObject *converted = PyObject_CallMethod(input, "convert", "(O)", given);
    if (!converted)
        return NULL;
    PyObject *holder = can_borrow(converted, declared) ? bind_array(session, declared, converted)
                                                       : bind_copy(session, declared, converted);
    Py_DECREF(converted);
    return holder;
}

PyObject *bind_inputs(minfer_session *session, const minfer_model *model, PyObject *inputs,
                      PyObject *feed) {
    PyObject *holders = PyTuple_New(PyDict_Size(inputs)), *name, *input;
    for (Py_ssize_t at = 0, i = 0; holders && PyDict_Next(inputs, &at, &name, &input); i++) {
        if (input == Py_None) { /* it is state */
            PyTuple_SetItem(holders, i, Py_NewRef(Py_None));
            continue;
        }
        PyObject *given = PyObject_GetItem(feed, name);
        PyObject *holder =
            given ? bind_input(session, minfer_input_info(model, (size_t)i), input, given) : NULL;
        Py_XDECREF(given);
        if (holder)
            PyTuple_SetItem(holders, i, holder);
        else
            Py_CLEAR(holders);
    }
    return holders;
}
