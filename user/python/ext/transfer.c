// SPDX-License-Identifier: MIT
/* Moving messages into and out of a channel, and what the failures mean in Python. */
#include "channel.h"

static PyObject *raise_queue_error(const char *name)
{
	static PyObject *module;
	PyObject *type;

	module = module ?: PyImport_ImportModule("queue");
	type = module ? PyObject_GetAttrString(module, name) : NULL;
	if (type)
		PyErr_SetNone(type);
	Py_XDECREF(type);
	return NULL;
}

PyObject *channel_error(struct channel *self, ssize_t error, const char *side)
{
	struct sluice_chan_stat stat = {};

	if (error == -EAGAIN || error == -ETIMEDOUT)
		return side ? raise_queue_error(side) : raise_error(-ETIMEDOUT, NULL);
	if (error == -EPIPE && side && !strcmp(side, "Empty"))
		return PyErr_Format(PyExc_EOFError, "the channel is closed");
	if (error == -ECONNABORTED || error == -EOWNERDEAD || error == -EMSGSIZE)
		sluice_chan_stat(self->chan, &stat);
	if (error == -EMSGSIZE)
		return PyErr_Format(PyExc_ValueError, "the message is over the limit of %zu bytes",
				    stat.max_size);
	return raise_error(error, stat.reason);
}

int channel_encode(struct channel *self, PyObject *value, struct encoded *out)
{
	return self->objects ? encode(value, "", 0, out) : encode_raw(value, out);
}

PyObject *channel_decode(struct channel *self, const char *data, size_t size)
{
	return self->objects ? decode(data, size) : PyBytes_FromStringAndSize(data, size);
}

struct sending {
	sluice_chan *chan;
	struct encoded *message;
};

static ssize_t put(void *context, int64_t timeout)
{
	const struct sending *sending = context;
	const struct encoded *message = sending->message;

	if (message->count == 1)
		return sluice_chan_put(sending->chan, message->first.iov_base, message->size,
				       timeout);
	return sluice_chan_putv(sending->chan, message->parts, message->count, timeout);
}

int channel_send(struct channel *self, struct encoded *message, int64_t timeout)
{
	struct sending sending = { self->chan, message };
	int error = (message->size < LARGE_COPY ? try_then_wait : call_without_gil)(put, &sending,
										    timeout);

	encoded_free(message);
	return error;
}

struct acquiring {
	sluice_chan *chan;
	struct sluice_message *out;
};

static ssize_t acquire(void *context, int64_t timeout)
{
	const struct acquiring *acquiring = context;

	return sluice_chan_acquire(acquiring->chan, acquiring->out, timeout);
}

int channel_acquire(struct channel *self, struct sluice_message *out, int64_t timeout)
{
	return try_then_wait(acquire, &(struct acquiring){ self->chan, out }, timeout);
}

/* For a rendezvous or a subscriber that may lag, and when too many are held. */
static ssize_t take_copy(struct received *received)
{
	ssize_t size = sluice_chan_wait(received->chan, 0);
	char *copy = size < 0 ? NULL : malloc(size + 1);

	if (!copy)
		return size < 0 ? size : -ENOMEM;
	size = sluice_chan_take(received->chan, copy, size, 0);
	if (size < 0)
		free(copy);
	else
		received->data = received->allocated = copy;
	return size;
}

static ssize_t take_large(struct received *received)
{
	int error = sluice_chan_acquire(received->chan, &received->held, 0);

	if (error)
		return error == -EAGAIN ? error : take_copy(received);
	received->is_held = true;
	received->data = received->held.data;
	return received->held.size;
}

ssize_t receive(void *context, int64_t timeout)
{
	struct received *received = context;
	ssize_t size;

	received->is_held = false;
	received->allocated = NULL;
	received->data = received->small;
	for (;;) {
		size = sluice_chan_take(received->chan, received->small, SMALL_MESSAGE, timeout);
		if (size != -EMSGSIZE)
			break;
		size = take_large(received);
		/* Another taker may have been quicker. */
		if (size != -EAGAIN && size != -EMSGSIZE)
			break;
	}
	received->size = size;
	return size < 0 ? size : 0;
}

void received_free(struct received *received)
{
	if (received->is_held)
		sluice_chan_release(received->chan, &received->held);
	else if (received->allocated)
		free(received->allocated);
}
