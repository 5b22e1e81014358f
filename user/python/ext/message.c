// SPDX-License-Identifier: MIT
/* Held messages, and calls: a call is a held message with a way back. */
#include "channel.h"

#include "os/epoch.h"

struct message {
	PyObject ob_base;
	struct channel *channel; /* NULL once the hold has ended */
	uint32_t epoch;		 /* of the process that holds it */
	struct sluice_message held;
	PyObject *value;
	unsigned int deliveries;
};

static PyTypeObject *message_type;

/* Takes the message from @self, so that no other thread can end its hold too. */
static struct channel *claim(struct message *self)
{
	struct channel *channel = self->channel;

	if (!channel)
		PyErr_SetString(PyExc_ValueError, "the message is no longer held");
	self->channel = NULL;
	return channel;
}

static PyObject *finish(struct channel *channel, int error)
{
	if (error)
		channel_error(channel, error, NULL);
	channel_leave(channel);
	Py_DECREF(channel);
	return error ? NULL : Py_NewRef(Py_None);
}

/* A child of fork() holds nothing, and has nothing to give back. */
static PyObject *end_hold(struct message *self,
			  int (*end)(sluice_chan *chan, struct sluice_message *held))
{
	struct channel *channel = claim(self);

	if (!channel)
		return NULL;
	return finish(channel, self->epoch == sluice_epoch() ? end(channel->chan, &self->held) : 0);
}

static PyObject *message_release(struct message *self, PyObject *unused)
{
	return end_hold(self, sluice_chan_release);
}

static PyObject *message_requeue(struct message *self, PyObject *unused)
{
	return end_hold(self, sluice_chan_requeue);
}

/* Calls take a message in one piece. Returns it, in memory that lasts as long as @message. */
static const char *join_parts(struct encoded *message, char **allocated)
{
	char *end;

	*allocated = NULL;
	if (message->count <= 2 && message->parts[message->count - 1].iov_len == message->size)
		return message->parts[message->count - 1].iov_base;
	end = *allocated = malloc(message->size);
	for (size_t i = 0; end && i < message->count; i++)
		end = mempcpy(end, message->parts[i].iov_base, message->parts[i].iov_len);
	return *allocated;
}

static int send_reply(struct channel *channel, struct sluice_message *request, PyObject *value)
{
	struct encoded reply;
	const char *data;
	char *allocated;
	int error;

	if (channel_encode(channel, value, &reply))
		return RAISED;
	data = join_parts(&reply, &allocated);
	error = data ? sluice_chan_reply(channel->chan, request, data, reply.size) : -ENOMEM;
	free(allocated);
	encoded_free(&reply);
	return error;
}

static PyObject *message_reply(struct message *self, PyObject *value)
{
	struct channel *channel = claim(self);
	int error;

	if (!channel)
		return NULL;
	error = send_reply(channel, &self->held, value);
	if (!error)
		return finish(channel, 0);
	self->channel = channel;
	return channel_error(channel, error, NULL);
}

static PyObject *message_enter(PyObject *self, PyObject *unused)
{
	return Py_NewRef(self);
}

static PyObject *message_exit(struct message *self, PyObject *args)
{
	PyObject *type, *value, *traceback;

	if (!PyArg_ParseTuple(args, "OOO", &type, &value, &traceback))
		return NULL;
	if (!self->channel)
		return Py_NewRef(Py_None);
	return end_hold(self, type == Py_None ? sluice_chan_release : sluice_chan_requeue);
}

static void message_dealloc(struct message *self)
{
	if (self->channel) {
		if (self->epoch == sluice_epoch())
			sluice_chan_requeue(self->channel->chan, &self->held);
		Py_DECREF(finish(self->channel, 0));
	}
	Py_XDECREF(self->value);
	free_object(self);
}

/* Takes over the caller's use of @channel. A message that cannot be decoded is given back. */
static PyObject *wrap(struct channel *channel, int error, struct sluice_message *held)
{
	struct message *self = error ? NULL :
				       (struct message *)PyType_GenericAlloc(message_type, 0);

	if (!self) {
		if (error)
			channel_error(channel, error, "Empty");
		else
			sluice_chan_put_back(channel->chan, held);
		channel_leave(channel);
		return NULL;
	}
	self->channel = (struct channel *)Py_NewRef((PyObject *)channel);
	self->epoch = sluice_epoch();
	self->held = *held;
	self->deliveries = sluice_chan_deliveries(held);
	self->value = channel_decode(channel, held->data, held->size);
	if (!self->value)
		Py_CLEAR(self);
	return (PyObject *)self;
}

PyObject *channel_hold(struct channel *self, PyObject *seconds)
{
	struct sluice_message held;
	int64_t timeout;

	if (!parse_timeout(seconds, &timeout) || !channel_enter(self))
		return NULL;
	return wrap(self, channel_acquire(self, &held, timeout), &held);
}

PyObject *channel_hold_aside(struct channel *self, PyObject *unused)
{
	struct sluice_message held;

	return channel_enter(self) ?
		       wrap(self, sluice_chan_acquire_aside(self->chan, &held), &held) :
		       NULL;
}

struct call {
	sluice_chan *chan;
	uint64_t id;
	void *data;
	size_t size;
};

static ssize_t start_call(void *context, int64_t timeout)
{
	struct call *call = context;

	return sluice_chan_call_start(call->chan, call->data, call->size, timeout, &call->id);
}

PyObject *channel_call_start(struct channel *self, PyObject *args)
{
	struct encoded request;
	ssize_t error = RAISED;
	struct call call = {};
	int64_t timeout;
	PyObject *value;
	char *allocated;

	if (!PyArg_ParseTuple(args, "OO&", &value, parse_timeout, &timeout) || !channel_enter(self))
		return NULL;
	if (!channel_encode(self, value, &request)) {
		call = (struct call){ self->chan, 0, (void *)join_parts(&request, &allocated),
				      request.size };
		error = call.data ? try_then_wait(start_call, &call, timeout) : -ENOMEM;
		free(allocated);
		encoded_free(&request);
	}
	value = error ? channel_error(self, error, "Full") : PyLong_FromUnsignedLongLong(call.id);
	channel_leave(self);
	return value;
}

static ssize_t wait_for_reply(void *context, int64_t timeout)
{
	struct call *call = context;

	return sluice_chan_call_wait(call->chan, call->id, call->data, call->size, timeout);
}

static PyObject *reply_or_error(struct channel *self, const char *data, ssize_t size)
{
	return size < 0 ? channel_error(self, size, NULL) : channel_decode(self, data, size);
}

PyObject *channel_call_wait(struct channel *self, PyObject *args)
{
	char small[SMALL_MESSAGE], *allocated = NULL;
	struct call call = { .data = small, .size = sizeof(small) };
	PyObject *reply;
	int64_t timeout;
	ssize_t size;

	if (!PyArg_ParseTuple(args, "KO&", &call.id, parse_timeout, &timeout) ||
	    !channel_enter(self))
		return NULL;
	call.chan = self->chan;
	size = try_then_wait(wait_for_reply, &call, timeout);
	/* Only the pages that the reply fills are ever touched. */
	while (size == -EMSGSIZE) {
		free(allocated);
		call.size *= 4;
		call.data = allocated = malloc(call.size);
		size = allocated ? call_without_gil(wait_for_reply, &call, 0) : -ENOMEM;
	}
	reply = reply_or_error(self, call.data, size);
	free(allocated);
	channel_leave(self);
	return reply;
}

PyObject *channel_call_cancel(struct channel *self, PyObject *number)
{
	uint64_t call = PyLong_AsUnsignedLongLong(number);

	if (PyErr_Occurred())
		return NULL;
	if (self->chan)
		sluice_chan_call_cancel(self->chan, call);
	return Py_NewRef(Py_None);
}

struct selection {
	struct sluice_case cases[SLUICE_MAX_CASES];
	size_t count;
};

static ssize_t select_cases(void *context, int64_t timeout)
{
	struct selection *selection = context;

	return sluice_select(selection->cases, selection->count, timeout);
}

static PyObject *select_reply(struct channel *self, PyObject *calls, sluice_chan *interrupt)
{
	struct selection selection = { .count = PyTuple_Size(calls) + 1 };
	ssize_t index, size;

	if (selection.count > SLUICE_MAX_CASES)
		return raise_error(-E2BIG, NULL);
	selection.cases[0] = sluice_case_take(interrupt, NULL, 0);
	for (size_t i = 1; i < selection.count; i++)
		selection.cases[i] = sluice_case_reply(
			self->chan, PyLong_AsUnsignedLongLongMask(PyTuple_GetItem(calls, i - 1)),
			NULL, 0);
	index = call_without_gil(select_cases, &selection, SLUICE_FOREVER);
	if (index <= 0)
		return index ? raise_error(index, NULL) : Py_NewRef(Py_None);
	size = selection.cases[index].result;
	return Py_BuildValue("(On)", PyTuple_GetItem(calls, index - 1), size);
}

/*
 * Waits until a call has ended, and returns it with its result, or None after a message in the
 * second channel. The cases have no room, so a reply that has bytes stays for _call_wait().
 */
PyObject *channel_select_reply(struct channel *self, PyObject *args)
{
	struct channel *interrupt;
	PyObject *calls, *ended = NULL;

	if (!PyArg_ParseTuple(args, "O!O!", &PyTuple_Type, &calls, channel_type, &interrupt) ||
	    !channel_enter(self))
		return NULL;
	if (channel_enter(interrupt)) {
		ended = select_reply(self, calls, interrupt->chan);
		channel_leave(interrupt);
	}
	channel_leave(self);
	return ended;
}

int add_message(PyObject *module)
{
	static PyMethodDef methods[] = {
		METHOD("release", message_release, METH_NOARGS,
		       "Say that the message is done with."),
		METHOD("requeue", message_requeue, METH_NOARGS,
		       "Give the message back, for any taker."),
		METHOD("reply", message_reply, METH_O,
		       "Answer the call, which releases the message."),
		METHOD("__enter__", message_enter, METH_NOARGS, NULL),
		METHOD("__exit__", message_exit, METH_VARARGS, NULL),
		{},
	};
	static PyMemberDef members[] = {
		{ "value", T_OBJECT, offsetof(struct message, value), READONLY, "What was put." },
		{ "deliveries", T_UINT, offsetof(struct message, deliveries), READONLY,
		  "1 the first time." },
		{},
	};
	static PyType_Slot slots[] = {
		{ Py_tp_doc,
		  "A held message. It goes back unless it is released; `with` does either." },
		{ Py_tp_dealloc, message_dealloc },
		{ Py_tp_methods, methods },
		{ Py_tp_members, members },
		{},
	};
	static PyType_Spec spec = { "sluice.Message", sizeof(struct message), 0,
				    Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots };

	message_type = add_type(module, &spec);
	return message_type ? 0 : -1;
}
