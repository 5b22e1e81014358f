// SPDX-License-Identifier: MIT
/* A group and its calls. The Python above checks that each buffer has the size that a call needs. */
#include "module.h"

#include <sys/eventfd.h>
#include <unistd.h>

struct group {
	PyObject ob_base;
	sluice_group *group;
	unsigned int users; /* calls in progress, under the GIL */
	bool closed;
};

/* A call's arguments, with the buffers that they point into. */
struct arguments {
	struct sluice_group_call call;
	struct sluice_received received;
	Py_buffer send, recv;
	struct iovec *blocks;
	int64_t timeout;
};

struct request {
	PyObject ob_base;
	struct group *group;
	sluice_request *request;
	struct arguments arguments;
	int fd; /* an eventfd, once fileno() has been called */
	bool done;
};

/* The network of a cluster, whose transfers are Python's to make. */
struct network {
	PyObject *transport;
	PyThreadState *thread; /* while the GIL is released */
};

static PyTypeObject *request_type;

static bool interrupted(void *context)
{
	PyGILState_STATE state = PyGILState_Ensure();
	bool raised = PyErr_Occurred() || PyErr_CheckSignals();

	PyGILState_Release(state);
	return raised;
}

static PyObject *fail(sluice_group *group, int error)
{
	return PyErr_Occurred() ? NULL :
				  raise_error(error, group ? sluice_group_error(group) : NULL);
}

static bool enter(struct group *self)
{
	if (!self->group || self->closed) {
		PyErr_SetString(PyExc_ValueError, "the group is closed");
		return false;
	}
	self->users++;
	return true;
}

static void leave(struct group *self)
{
	if (!--self->users && self->closed) {
		sluice_group *group = self->group;

		self->group = NULL;
		sluice_group_free(group);
	}
}

static PyObject *group_join(struct group *self, PyObject *args)
{
	struct sluice_group_options options = { sizeof(options), SLUICE_GROUP_SLEEP,
						.interrupted = interrupted };
	unsigned int ranks, rank;
	PyThreadState *thread;
	const char *name;
	int64_t timeout;
	int error, spins;

	if (!PyArg_ParseTuple(args, "sIIO&p", &name, &ranks, &rank, parse_timeout, &timeout,
			      &spins))
		return NULL;
	if (spins)
		options.flags = 0;
	thread = PyEval_SaveThread();
	error = self->group || self->closed ?
			-EISCONN :
			sluice_group_join_with(name, ranks, rank, timeout, &options, &self->group);
	PyEval_RestoreThread(thread);
	return error ? fail(NULL, error) : Py_NewRef(Py_None);
}

static PyObject *group_abort(struct group *self, PyObject *unused)
{
	if (self->group)
		sluice_group_abort(self->group);
	Py_RETURN_NONE;
}

static PyObject *group_close(struct group *self, PyObject *unused)
{
	if (self->group && !self->closed) {
		if (self->users++)
			sluice_group_abort(self->group);
		self->closed = true;
		leave(self);
	}
	Py_RETURN_NONE;
}

static void group_dealloc(struct group *self)
{
	Py_XDECREF(group_close(self, NULL));
	free_object(self);
}

/* None, an address, or an object with a contiguous buffer. */
static int get_memory(PyObject *object, Py_buffer *view, int flags)
{
	if (object == Py_None)
		return 0;
	if (!PyLong_Check(object))
		return PyObject_GetBuffer(object, view, flags);
	view->buf = PyLong_AsVoidPtr(object);
	return PyErr_Occurred() ? -1 : 0;
}

/* A list with a pair for each rank: an offset from @base, and a size. */
static int get_blocks(PyObject *list, uintptr_t base, struct iovec *blocks, unsigned int ranks)
{
	if (PyList_Size(list) != ranks) {
		if (!PyErr_Occurred())
			PyErr_Format(PyExc_ValueError, "need a block for each of %u ranks", ranks);
		return -1;
	}
	for (unsigned int rank = 0; rank < ranks; rank++) {
		unsigned long offset;
		Py_ssize_t size;

		if (!PyArg_ParseTuple(PyList_GetItem(list, rank), "kn", &offset, &size))
			return -1;
		blocks[rank] = (struct iovec){ (void *)(base + offset), size };
	}
	return 0;
}

static int get_all_blocks(struct arguments *to, PyObject *send, PyObject *recv, unsigned int ranks)
{
	to->call.flags = SLUICE_CALL_UNEVEN;
	to->blocks = PyMem_Calloc(2 * ranks, sizeof(*to->blocks));
	if (!to->blocks) {
		PyErr_NoMemory();
		return -1;
	}
	if (send != Py_None) {
		to->call.send_blocks = to->blocks;
		if (get_blocks(send, (uintptr_t)to->send.buf, to->blocks, ranks))
			return -1;
	}
	if (recv == Py_None)
		return 0;
	to->call.recv_blocks = to->blocks + ranks;
	return get_blocks(recv, (uintptr_t)to->recv.buf, to->blocks + ranks, ranks);
}

static void release_arguments(struct arguments *arguments)
{
	PyBuffer_Release(&arguments->send);
	PyBuffer_Release(&arguments->recv);
	PyMem_Free(arguments->blocks);
	arguments->blocks = NULL;
}

/* timeout, kind, send, recv, count, type, op, root, tag; and if the call is uneven, two lists. */
static int parse(struct group *self, PyObject *const *args, Py_ssize_t count, struct arguments *to)
{
	*to = (struct arguments){ .call = { sizeof(to->call), .received = &to->received } };
	if (count != 9 && count != 11) {
		PyErr_SetString(PyExc_TypeError, "a call has 9 arguments, or 11");
		return -1;
	}
	if (!parse_timeout(args[0], &to->timeout))
		return -1;
	to->call.kind = PyLong_AsLong(args[1]);
	to->call.count = PyLong_AsSize_t(args[4]);
	to->call.type = PyLong_AsLong(args[5]);
	to->call.op = PyLong_AsLong(args[6]);
	to->call.root = PyLong_AsLong(args[7]);
	to->call.tag = PyLong_AsLong(args[8]);
	if (PyErr_Occurred() || get_memory(args[2], &to->send, PyBUF_SIMPLE) ||
	    get_memory(args[3], &to->recv, PyBUF_WRITABLE) ||
	    (count == 11 &&
	     get_all_blocks(to, args[9], args[10], sluice_group_size(self->group)))) {
		release_arguments(to);
		return -1;
	}
	to->call.send = to->send.buf;
	to->call.recv = to->recv.buf;
	return 0;
}

static PyObject *result_of(const struct arguments *arguments)
{
	const struct sluice_received *received = &arguments->received;

	if (arguments->call.kind != SLUICE_CALL_RECV)
		Py_RETURN_NONE;
	return Py_BuildValue("Iin", received->rank, received->tag, (Py_ssize_t)received->size);
}

static PyObject *group_run(struct group *self, PyObject *const *args, Py_ssize_t count)
{
	struct arguments arguments;
	PyObject *result = NULL;

	if (!enter(self))
		return NULL;
	if (!parse(self, args, count, &arguments)) {
		PyThreadState *thread = PyEval_SaveThread();
		int error = sluice_group_run(self->group, &arguments.call, arguments.timeout);

		PyEval_RestoreThread(thread);
		result = error || PyErr_Occurred() ? fail(self->group, error) :
						     result_of(&arguments);
		release_arguments(&arguments);
	}
	leave(self);
	return result;
}

static void signal_if_done(struct request *request)
{
	int fd = __atomic_load_n(&request->fd, __ATOMIC_SEQ_CST);

	if (fd >= 0 && __atomic_load_n(&request->done, __ATOMIC_SEQ_CST))
		eventfd_write(fd, 1);
}

static void on_done(void *context, int error)
{
	struct request *request = context;

	__atomic_store_n(&request->done, true, __ATOMIC_SEQ_CST);
	signal_if_done(request);
}

static PyObject *group_start(struct group *self, PyObject *const *args, Py_ssize_t count)
{
	struct request *request;
	int error;

	if (!enter(self))
		return NULL;
	request = (struct request *)PyType_GenericAlloc(request_type, 0);
	if (!request) {
		leave(self);
		return NULL;
	}
	request->group = (struct group *)Py_NewRef((PyObject *)self);
	request->fd = -1;
	error = parse(self, args, count, &request->arguments) ? RAISED : 0;
	if (!error) {
		PyThreadState *thread = PyEval_SaveThread();

		request->arguments.call.done = on_done;
		request->arguments.call.context = request;
		error = sluice_group_start(self->group, &request->arguments.call,
					   request->arguments.timeout, &request->request);
		PyEval_RestoreThread(thread);
	}
	if (error) {
		fail(self->group, error);
		Py_CLEAR(request);
	}
	leave(self);
	return (PyObject *)request;
}

static int transfer(struct network *network, const char *method, unsigned int machine,
		    const void *data, size_t bytes)
{
	PyObject *view, *result = NULL;

	PyEval_RestoreThread(network->thread);
	view = data ? PyMemoryView_FromMemory((char *)data, bytes, PyBUF_WRITE) :
		      Py_NewRef(Py_None);
	if (view && !PyErr_Occurred())
		result = PyObject_CallMethod(network->transport, method, "IO", machine, view);
	Py_XDECREF(view);
	Py_XDECREF(result);
	network->thread = PyEval_SaveThread();
	return result ? 0 : -EIO;
}

static int send_to(void *network, unsigned int stream, unsigned int machine, const void *data,
		   size_t bytes)
{
	return transfer(network, "send", machine, data, bytes);
}

static int recv_from(void *network, unsigned int stream, unsigned int machine, void *data,
		     size_t bytes)
{
	return transfer(network, "recv", machine, data, bytes);
}

static int complete(void *network, unsigned int stream, bool wait)
{
	return transfer(network, "complete", 0, NULL, 0) ?: 1;
}

/* Rank 0 of each machine has the link. The transport has the methods send, recv and complete. */
static PyObject *group_allreduce_across(struct group *self, PyObject *args)
{
	struct network context;
	struct sluice_network network = { sizeof(network),    .lanes = 1,
					  .streams = 1,	      .send = send_to,
					  .recv = recv_from,  .complete = complete,
					  .context = &context };
	sluice_cluster *cluster = NULL;
	unsigned long address;
	Py_ssize_t count;
	int64_t timeout;
	int type, op, error;

	if (!PyArg_ParseTuple(args, "OIIkniiO&", &context.transport, &network.machines,
			      &network.machine, &address, &count, &type, &op, parse_timeout,
			      &timeout) ||
	    !enter(self))
		return NULL;
	context.thread = PyEval_SaveThread();
	error = sluice_cluster_create(self->group, &network, &cluster) ?:
			sluice_cluster_allreduce(cluster, (void *)address, (void *)address, count,
						 type, op, SLUICE_ALGO_AUTO, timeout);
	sluice_cluster_free(cluster);
	PyEval_RestoreThread(context.thread);
	if (error)
		fail(self->group, error);
	leave(self);
	return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}

/* Returns False if the call is still pending. */
static PyObject *request_wait(struct request *self, PyObject *seconds)
{
	struct group *group = self->group;
	PyObject *result;
	PyThreadState *thread;
	int64_t timeout;
	int error;

	if (!parse_timeout(seconds, &timeout) || !enter(group))
		return NULL;
	thread = PyEval_SaveThread();
	error = sluice_request_wait(self->request, timeout);
	PyEval_RestoreThread(thread);
	if (error == -EINPROGRESS && !PyErr_Occurred())
		result = Py_NewRef(Py_False);
	else
		result = error || PyErr_Occurred() ? fail(group->group, error) :
						     result_of(&self->arguments);
	leave(group);
	return result;
}

static PyObject *request_done(struct request *self, PyObject *unused)
{
	return PyBool_FromLong(__atomic_load_n(&self->done, __ATOMIC_SEQ_CST));
}

static PyObject *request_fileno(struct request *self, PyObject *unused)
{
	if (self->fd < 0) {
		int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

		if (fd < 0)
			return raise_error(-errno, NULL);
		__atomic_store_n(&self->fd, fd, __ATOMIC_SEQ_CST);
		signal_if_done(self);
	}
	return PyLong_FromLong(self->fd);
}

/* The library must have stopped using the buffers, and this object. */
static void request_dealloc(struct request *self)
{
	sluice_group *group = self->group->group;
	PyObject *type, *value, *traceback;

	PyErr_Fetch(&type, &value, &traceback);
	if (self->request && group && !__atomic_load_n(&self->done, __ATOMIC_SEQ_CST))
		sluice_group_abort(group);
	while (self->request && group &&
	       sluice_request_wait(self->request, SLUICE_FOREVER) == -EINTR && PyErr_Occurred())
		PyErr_WriteUnraisable(NULL);
	sluice_request_free(self->request);
	release_arguments(&self->arguments);
	if (self->fd >= 0)
		close(self->fd);
	Py_DECREF((PyObject *)self->group);
	free_object(self);
	PyErr_Restore(type, value, traceback);
}

static PyObject *call_with_name(int (*call)(const char *name), PyObject *name)
{
	const char *text = PyUnicode_AsUTF8AndSize(name, NULL);
	int result = text ? call(text) : RAISED;

	return result < 0 ? raise_error(result, NULL) : PyLong_FromLong(result);
}

static PyObject *announce(PyObject *module, PyObject *name)
{
	return call_with_name(sluice_group_announce, name);
}

static PyObject *probe(PyObject *module, PyObject *name)
{
	return call_with_name(sluice_group_probe, name);
}

/* Adds a dictionary from the library's names to their numbers. */
static int add_names(PyObject *module, const char *attribute, const char *(*name_of)(unsigned int))
{
	PyObject *names = PyDict_New();
	int error = names ? PyModule_AddObjectRef(module, attribute, names) : -1;

	for (unsigned int i = 0; !error && name_of(i); i++) {
		PyObject *number = PyLong_FromLong(i);

		error = number ? PyDict_SetItemString(names, name_of(i), number) : -1;
		Py_XDECREF(number);
	}
	Py_XDECREF(names);
	return error;
}

int add_group(PyObject *module)
{
	static PyMethodDef functions[] = { METHOD("announce", announce, METH_O, NULL),
					   METHOD("probe", probe, METH_O, NULL),
					   {} };
	static PyMethodDef group_methods[] = {
		METHOD("join", group_join, METH_VARARGS, NULL),
		METHOD("run", group_run, METH_FASTCALL, NULL),
		METHOD("start", group_start, METH_FASTCALL, NULL),
		METHOD("allreduce_across", group_allreduce_across, METH_VARARGS, NULL),
		METHOD("abort", group_abort, METH_NOARGS, NULL),
		METHOD("close", group_close, METH_NOARGS, NULL),
		{},
	};
	static PyMethodDef request_methods[] = {
		METHOD("wait", request_wait, METH_O, NULL),
		METHOD("done", request_done, METH_NOARGS, NULL),
		METHOD("fileno", request_fileno, METH_NOARGS, NULL),
		{},
	};
	static PyType_Slot group_slots[] = { { Py_tp_methods, group_methods },
					     { Py_tp_dealloc, group_dealloc },
					     {} };
	static PyType_Slot request_slots[] = { { Py_tp_methods, request_methods },
					       { Py_tp_dealloc, request_dealloc },
					       {} };
	static PyType_Spec group = { "sluice._sluice.GroupHandle", sizeof(struct group), 0,
				     Py_TPFLAGS_DEFAULT, group_slots };
	static PyType_Spec request = { "sluice._sluice.RequestHandle", sizeof(struct request), 0,
				       Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
				       request_slots };

	request_type = add_type(module, &request);
	if (!request_type || !add_type(module, &group))
		return -1;
	return PyModule_AddFunctions(module, functions)		    ?:
		       add_names(module, "CALLS", sluice_call_name) ?:
		       add_names(module, "TYPES", sluice_type_name) ?:
		       add_names(module, "OPS", sluice_op_name);
}
