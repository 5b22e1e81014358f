// SPDX-License-Identifier: MIT
/* sluice._sluice: the hot paths of the Python package. */
#include "module.h"

#include "os/clock.h"

/* A signal that arrives while a call spins interrupts nothing, so no sleep may be longer. */
#define SIGNAL_CHECK_NS 250000000

PyTypeObject *add_type(PyObject *module, PyType_Spec *spec)
{
	PyTypeObject *type = (PyTypeObject *)PyType_FromSpec(spec);

	return type && !PyModule_AddType(module, type) ? type : NULL;
}

void free_object(void *self)
{
	PyTypeObject *type = Py_TYPE((PyObject *)self);

	((freefunc)PyType_GetSlot(type, Py_tp_free))(self);
	Py_DECREF(type);
}

PyObject *import_name(const char *module, const char *name)
{
	PyObject *imported = PyImport_ImportModule(module);
	PyObject *attribute = imported ? PyObject_GetAttrString(imported, name) : NULL;

	Py_XDECREF(imported);
	return attribute;
}

PyObject *raise_error(ssize_t error, const char *reason)
{
	PyObject *exception;

	if (error == RAISED)
		return NULL;
	if (error == -ENOMEM)
		return PyErr_NoMemory();
	if (!reason || !*reason)
		reason = sluice_strerror(error);
	/* The constructor picks the subclass, such as FileNotFoundError. */
	exception = PyObject_CallFunction(PyExc_OSError, "nN", -error,
					  PyUnicode_DecodeUTF8(reason, strlen(reason), "replace"));
	if (exception)
		PyErr_SetObject((PyObject *)Py_TYPE(exception), exception);
	Py_XDECREF(exception);
	return NULL;
}

int parse_timeout(PyObject *seconds, void *nanoseconds)
{
	double value = seconds == Py_None ? INFINITY : PyFloat_AsDouble(seconds);

	if (value == -1 && PyErr_Occurred())
		return 0;
	if (isnan(value)) {
		PyErr_SetString(PyExc_ValueError, "the timeout is not a number");
		return 0;
	}
	*(int64_t *)nanoseconds = value <= 0 ? 0 : value > 1e9 ? SLUICE_FOREVER : ceil(value * 1e9);
	return 1;
}

ssize_t call_without_gil(blocking_fn *call, void *context, int64_t timeout)
{
	int64_t deadline = timeout > 0 ? sluice_deadline(timeout) : 0;

	for (;;) {
		bool last = timeout >= 0 && timeout <= SIGNAL_CHECK_NS;
		PyThreadState *thread = PyEval_SaveThread();
		ssize_t result = call(context, last ? timeout : SIGNAL_CHECK_NS);

		PyEval_RestoreThread(thread);
		if (result != -EINTR && (result != -ETIMEDOUT || last))
			return result;
		if (PyErr_CheckSignals())
			return RAISED;
		if (deadline) {
			timeout = deadline - sluice_now();
			timeout = timeout > 0 ? timeout : 1;
		}
	}
}

ssize_t try_then_wait(blocking_fn *call, void *context, int64_t timeout)
{
	ssize_t result = call(context, 0);

	return result == -EAGAIN && timeout ? call_without_gil(call, context, timeout) : result;
}

PyMODINIT_FUNC PyInit__sluice(void)
{
	static struct PyModuleDef definition = { PyModuleDef_HEAD_INIT, .m_name = "sluice._sluice",
						 .m_size = -1 };
	static int (*const parts[])(PyObject * module) = {
		add_block, add_channel, add_group, add_message, add_job_table, add_job_worker,
	};
	PyObject *module = PyModule_Create(&definition);

	if (module && PyModule_AddStringConstant(module, "VERSION", SLUICE_VERSION))
		Py_CLEAR(module);
	for (size_t i = 0; module && i < ARRAY_SIZE(parts); i++)
		if (parts[i](module))
			Py_CLEAR(module);
	return module;
}
