/* SPDX-License-Identifier: MIT */
/* What all files of the extension share. Include it first, as Python.h must be. */
#ifndef SLUICE_PYTHON_MODULE_H
#define SLUICE_PYTHON_MODULE_H

#define Py_LIMITED_API 0x030b0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <structmember.h>

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include <sluice.h>

#include "os/util.h"

PyMODINIT_FUNC PyInit__sluice(void);

/* Each file that has types or functions adds them. Returns 0, or -1 with an exception. */
int add_block(PyObject *module);
int add_channel(PyObject *module);
int add_group(PyObject *module);
int add_message(PyObject *module);
int add_job_table(PyObject *module);
int add_job_worker(PyObject *module);

#define METHOD(name, function, flags, doc)                                \
	{                                                                 \
		name, (PyCFunction)(void (*)(void))(function), flags, doc \
	}

/* Returns the type, which lasts for ever, or NULL with an exception. */
PyTypeObject *add_type(PyObject *module, PyType_Spec *spec);
/* The end of every tp_dealloc. */
void free_object(void *self);
/* The attribute @name of a module, which is imported. A new reference. */
PyObject *import_name(const char *module, const char *name);

/* In place of a negative errno: a Python exception is set. */
#define RAISED (-5000)

/* Raises the OSError for a negative errno, unless it is RAISED. @reason may be NULL. */
PyObject *raise_error(ssize_t error, const char *reason);

/* A converter for "O&": None or seconds, to nanoseconds in an int64_t. Below 0 is 0. */
int parse_timeout(PyObject *seconds, void *nanoseconds);

typedef ssize_t blocking_fn(void *context, int64_t timeout);

/*
 * Makes a blocking call without the GIL. Runs signal handlers when they are due, and then makes the
 * call again for the time that is left. Returns its result, or RAISED if a handler raised.
 */
ssize_t call_without_gil(blocking_fn *call, void *context, int64_t timeout);
/* The same for a brief call, which is first tried with no timeout and without dropping the GIL. */
ssize_t try_then_wait(blocking_fn *call, void *context, int64_t timeout);

/* Copies of this size or more are made without the GIL. */
#define LARGE_COPY (128 << 10)

#endif
