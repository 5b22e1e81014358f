// SPDX-License-Identifier: MIT
#include "channel.h"

#include <unistd.h>

PyTypeObject *channel_type;

bool channel_enter(struct channel *self)
{
	if (likely(self->open))
		self->users++;
	else
		Py_XDECREF(PyObject_CallMethod((PyObject *)self, "_raise_freed", NULL));
	return self->open;
}

static void free_if_unused(struct channel *self)
{
	if (self->open || self->users)
		return;
	if (self->exported)
		close(self->exported - 1);
	if (self->chan)
		sluice_chan_free(self->chan);
	self->exported = 0;
	self->chan = NULL;
}

void channel_leave(struct channel *self)
{
	self->users--;
	free_if_unused(self);
}

static PyObject *channel_free(struct channel *self, PyObject *unused)
{
	self->open = false;
	free_if_unused(self);
	return Py_NewRef(Py_None);
}

static void channel_dealloc(struct channel *self)
{
	Py_DECREF(channel_free(self, NULL));
	free_object(self);
}

static PyObject *attach(struct channel *self, int error, sluice_chan *chan)
{
	if (!error && self->chan) {
		sluice_chan_free(chan);
		error = -EISCONN;
	}
	if (error)
		return raise_error(error, NULL);
	self->chan = chan;
	self->open = true;
	return Py_NewRef(Py_None);
}

static PyObject *channel_create(struct channel *self, PyObject *args)
{
	struct sluice_chan_options options = { .size = sizeof(options) };
	sluice_chan *chan = NULL;
	const char *name;
	Py_ssize_t length;
	int error;

	/* A capacity of -1 becomes SLUICE_UNBOUNDED. */
	if (!PyArg_ParseTuple(args, "z#nnIIn", &name, &length, &options.capacity, &options.max_size,
			      &options.flags, &options.max_returns, &options.max_held))
		return NULL;
	error = name && strlen(name) != (size_t)length ?
			-EINVAL :
			sluice_chan_create_with(name, &options, &chan);
	return attach(self, error, chan);
}

static PyObject *channel_open(struct channel *self, PyObject *args)
{
	sluice_chan *chan = NULL;
	unsigned int flags;
	const char *name;
	int error;

	if (!PyArg_ParseTuple(args, "yI", &name, &flags))
		return NULL;
	error = sluice_chan_open(name, flags, &chan);
	return attach(self, error, chan);
}

static PyObject *channel_import(struct channel *self, PyObject *args)
{
	sluice_chan *chan = NULL;
	int fd, error;

	if (!PyArg_ParseTuple(args, "i", &fd))
		return NULL;
	error = sluice_chan_import(fd, &chan);
	return attach(self, error, chan);
}

static PyObject *channel_subscribe(struct channel *self, PyObject *args)
{
	struct channel *broadcast;
	sluice_chan *chan = NULL;
	unsigned int flags;
	int error;

	if (!PyArg_ParseTuple(args, "O!I", channel_type, &broadcast, &flags) ||
	    !channel_enter(broadcast))
		return NULL;
	error = sluice_chan_subscribe(broadcast->chan, flags, &chan);
	channel_leave(broadcast);
	return attach(self, error, chan);
}

/* Sorts the arguments into @values, by @names. PyArg_Parse*() would cost as much as the put. */
static bool sort_arguments(PyObject *const *args, Py_ssize_t count, PyObject *keywords,
			   const char *const *names, Py_ssize_t room, PyObject **values)
{
	if (count > room) {
		PyErr_Format(PyExc_TypeError, "at most %zd arguments are allowed", room);
		return false;
	}
	for (Py_ssize_t i = 0; i < count; i++)
		values[i] = args[i];
	for (Py_ssize_t k = 0; keywords && k < Py_SIZE(keywords); k++) {
		PyObject *keyword = PyTuple_GetItem(keywords, k);
		Py_ssize_t i = count;

		while (i < room && PyUnicode_CompareWithASCIIString(keyword, names[i]))
			i++;
		if (i == room) {
			PyErr_Format(PyExc_TypeError, "unexpected or repeated argument %R",
				     keyword);
			return false;
		}
		values[i] = args[count + k];
	}
	return true;
}

static bool parse_wait(PyObject *block, PyObject *timeout, int64_t *out)
{
	int blocks = block ? PyObject_IsTrue(block) : true;

	*out = blocks ? SLUICE_FOREVER : 0;
	return blocks >= 0 && (!blocks || !timeout || parse_timeout(timeout, out));
}

static PyObject *channel_put(struct channel *self, PyObject *const *args, Py_ssize_t count,
			     PyObject *keywords)
{
	static const char *const names[] = { "obj", "block", "timeout" };
	PyObject *values[ARRAY_SIZE(names)] = {};
	struct encoded message;
	int64_t timeout;
	int error;

	if (!sort_arguments(args, count, keywords, names, ARRAY_SIZE(names), values))
		return NULL;
	if (!values[0])
		return PyErr_Format(PyExc_TypeError, "put() needs the argument 'obj'");
	if (!parse_wait(values[1], values[2], &timeout) || !channel_enter(self))
		return NULL;
	error = channel_encode(self, values[0], &message) ? RAISED :
							    channel_send(self, &message, timeout);
	if (error)
		channel_error(self, error, "Full");
	channel_leave(self);
	return error ? NULL : Py_NewRef(Py_None);
}

static PyObject *channel_get(struct channel *self, PyObject *const *args, Py_ssize_t count,
			     PyObject *keywords)
{
	static const char *const names[] = { "block", "timeout" };
	PyObject *values[ARRAY_SIZE(names)] = {}, *value;
	struct received received;
	int64_t timeout;
	int error;

	if (!sort_arguments(args, count, keywords, names, ARRAY_SIZE(names), values) ||
	    !parse_wait(values[0], values[1], &timeout) || !channel_enter(self))
		return NULL;
	received.chan = self->chan;
	error = try_then_wait(receive, &received, timeout);
	if (error) {
		value = channel_error(self, error, "Empty");
	} else {
		value = channel_decode(self, received.data, received.size);
		received_free(&received);
	}
	channel_leave(self);
	return value;
}

/* Leaves the channel, and returns the result of a call on it as an int. */
static PyObject *leave_with(struct channel *self, ssize_t result)
{
	PyObject *number = result < 0 ? channel_error(self, result, NULL) :
					PyLong_FromSsize_t(result);

	channel_leave(self);
	return number;
}

static PyObject *channel_close(struct channel *self, PyObject *args)
{
	const char *reason;

	if (!PyArg_ParseTuple(args, "z", &reason) || !channel_enter(self))
		return NULL;
	return leave_with(self, sluice_chan_close(self->chan, reason));
}

static PyObject *channel_bind(struct channel *self, PyObject *unused)
{
	return channel_enter(self) ? leave_with(self, sluice_chan_bind(self->chan)) : NULL;
}

static PyObject *channel_fileno(struct channel *self, PyObject *unused)
{
	return channel_enter(self) ? leave_with(self, sluice_chan_fd(self->chan)) : NULL;
}

static PyObject *channel_missed(struct channel *self, PyObject *unused)
{
	return channel_enter(self) ? leave_with(self, sluice_chan_missed(self->chan)) : NULL;
}

static PyObject *channel_export(struct channel *self, PyObject *unused)
{
	int fd;

	if (!channel_enter(self))
		return NULL;
	fd = self->exported ? self->exported - 1 : sluice_chan_export(self->chan);
	if (fd >= 0)
		self->exported = fd + 1;
	return leave_with(self, fd);
}

/* Unlike _stat(), it takes no longer for a longer channel. */
static PyObject *channel_fill(struct channel *self, PyObject *unused)
{
	struct sluice_chan_stat stat;
	int error;

	if (!channel_enter(self))
		return NULL;
	error = sluice_chan_stat(self->chan, &stat);
	channel_leave(self);
	return error ? raise_error(error, NULL) : Py_BuildValue("(nn)", stat.length, stat.capacity);
}

static PyObject *channel_stat(struct channel *self, PyObject *unused)
{
	struct sluice_chan_counters n = { .size = sizeof(n) };
	struct sluice_chan_stat stat;
	int error;

	if (!channel_enter(self))
		return NULL;
	error = sluice_chan_stat(self->chan, &stat) ?: sluice_chan_counters(self->chan, &n);
	channel_leave(self);
	if (error)
		return raise_error(error, NULL);
	return Py_BuildValue("(nnKKKKKKKKKKiy)", stat.capacity, stat.max_size, n.length, n.bytes,
			     n.put, n.taken, n.held, n.returned, n.redelivered, n.aside,
			     n.subscribers, n.restarts, -stat.closed, stat.reason);
}

static PyObject *list_participants(const struct sluice_participant *all, size_t count)
{
	PyObject *list = PyList_New(count);

	for (size_t i = 0; list && i < count; i++) {
		const struct sluice_participant *p = &all[i];
		PyObject *row = Py_BuildValue(
			"(iy#NNKdK)", p->pid, p->name, strnlen(p->name, sizeof(p->name)),
			PyBool_FromLong(p->flags & SLUICE_PARTICIPANT_BOUND),
			PyBool_FromLong(p->flags &
					(SLUICE_PARTICIPANT_TAKING | SLUICE_PARTICIPANT_PUTTING |
					 SLUICE_PARTICIPANT_CALLING)),
			p->held, p->held_for / 1e9, p->lag);

		if (!row || PyList_SetItem(list, i, row))
			Py_CLEAR(list);
	}
	return list;
}

static PyObject *channel_participants(struct channel *self, PyObject *unused)
{
	struct sluice_participant *all = NULL;
	ssize_t room = 0, count = 64;
	PyObject *list;

	if (!channel_enter(self))
		return NULL;
	while (count > room) {
		room = 2 * count;
		free(all);
		all = calloc(room, sizeof(*all));
		if (all)
			all->size = sizeof(*all);
		count = all ? sluice_chan_participants(self->chan, all, room) : -ENOMEM;
	}
	channel_leave(self);
	list = count < 0 ? raise_error(count, NULL) : list_participants(all, count);
	free(all);
	return list;
}

static PyObject *unlink_channel(PyObject *module, PyObject *args)
{
	const char *name;
	int error = PyArg_ParseTuple(args, "y", &name) ? sluice_chan_unlink(name) : RAISED;

	return error ? raise_error(error, NULL) : Py_NewRef(Py_None);
}

static int append_name(const char *name, void *list)
{
	PyObject *text = PyUnicode_DecodeFSDefault(name);
	int error = !text || PyList_Append(list, text) ? RAISED : 0;

	Py_XDECREF(text);
	return error;
}

static PyObject *list_channels(PyObject *module, PyObject *unused)
{
	PyObject *list = PyList_New(0);
	int error = list ? sluice_chan_list(append_name, list) : RAISED;

	if (!error)
		return list;
	Py_XDECREF(list);
	return raise_error(error, NULL);
}

static int add_constants(PyObject *module)
{
	static const struct {
		const char *name;
		long value;
	} constants[] = {
		{ "BROADCAST", SLUICE_CHAN_BROADCAST },
		{ "FOLLOW", SLUICE_CHAN_FOLLOW },
		{ "LAG", SLUICE_CHAN_LAG },
		{ "LOCAL", SLUICE_CHAN_LOCAL },
		{ "OPEN", SLUICE_CHAN_OPEN },
		{ "MODE", SLUICE_CHAN_MODE(0) },
		{ "MODE_UNIT", SLUICE_CHAN_MODE(1) - SLUICE_CHAN_MODE(0) },
		{ "MAX_CAPACITY", SLUICE_MAX_CAPACITY },
		{ "MAX_CASES", SLUICE_MAX_CASES },
		{ "MAX_MESSAGE", SLUICE_MAX_HUGE_MESSAGE },
		{ "NEVER_ASIDE", SLUICE_NEVER_ASIDE },
	};

	for (size_t i = 0; i < ARRAY_SIZE(constants); i++)
		if (PyModule_AddIntConstant(module, constants[i].name, constants[i].value))
			return -1;
	return 0;
}

int add_channel(PyObject *module)
{
	static PyMethodDef functions[] = {
		METHOD("unlink_channel", unlink_channel, METH_VARARGS, NULL),
		METHOD("list_channels", list_channels, METH_NOARGS, NULL),
		{},
	};
	static PyMethodDef methods[] = {
		METHOD("put", channel_put, METH_FASTCALL | METH_KEYWORDS,
		       "put($self, obj, block=True, timeout=None)\n--\n\n"
		       "Add a message. Raises queue.Full if there is no room in time."),
		METHOD("get", channel_get, METH_FASTCALL | METH_KEYWORDS,
		       "get($self, block=True, timeout=None)\n--\n\n"
		       "Remove the oldest message. Raises queue.Empty if none comes in time."),
		METHOD("fileno", channel_fileno, METH_NOARGS,
		       "A descriptor that is readable or writable when get() or put() would not wait."),
		METHOD("_create", channel_create, METH_VARARGS, NULL),
		METHOD("_open", channel_open, METH_VARARGS, NULL),
		METHOD("_import", channel_import, METH_VARARGS, NULL),
		METHOD("_subscribe", channel_subscribe, METH_VARARGS, NULL),
		METHOD("_export", channel_export, METH_NOARGS, NULL),
		METHOD("_free", channel_free, METH_NOARGS, NULL),
		METHOD("_close", channel_close, METH_VARARGS, NULL),
		METHOD("_bind", channel_bind, METH_NOARGS, NULL),
		METHOD("_missed", channel_missed, METH_NOARGS, NULL),
		METHOD("_fill", channel_fill, METH_NOARGS, "The length and the capacity."),
		METHOD("_stat", channel_stat, METH_NOARGS, NULL),
		METHOD("_participants", channel_participants, METH_NOARGS, NULL),
		METHOD("_hold", channel_hold, METH_O, NULL),
		METHOD("_hold_aside", channel_hold_aside, METH_NOARGS, NULL),
		METHOD("_call_start", channel_call_start, METH_VARARGS, NULL),
		METHOD("_call_wait", channel_call_wait, METH_VARARGS, NULL),
		METHOD("_call_cancel", channel_call_cancel, METH_O, NULL),
		METHOD("_select_reply", channel_select_reply, METH_VARARGS, NULL),
		{},
	};
	static PyMemberDef members[] = {
		{ "_objects", T_BOOL, offsetof(struct channel, objects), 0, NULL },
		{ "_is_open", T_BOOL, offsetof(struct channel, open), READONLY, NULL },
		{},
	};
	static PyType_Slot slots[] = {
		{ Py_tp_dealloc, channel_dealloc },
		{ Py_tp_methods, methods },
		{ Py_tp_members, members },
		{},
	};
	static PyType_Spec spec = { "sluice._sluice.Handle", sizeof(struct channel), 0,
				    Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots };

	channel_type = add_type(module, &spec);
	return channel_type ? add_constants(module) ?: PyModule_AddFunctions(module, functions) :
			      -1;
}
