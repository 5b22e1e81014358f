/* SPDX-License-Identifier: MIT */
/* The handle of a channel: the base class of sluice.Channel and of the queues. */
#ifndef SLUICE_PYTHON_CHANNEL_H
#define SLUICE_PYTHON_CHANNEL_H

#include "codec.h"

/* All under the GIL. */
struct channel {
	PyObject ob_base;
	sluice_chan *chan;
	unsigned int users; /* calls in progress and held messages, which keep @chan */
	bool open;	    /* false once the program has freed it */
	bool objects;	    /* messages are objects, not bytes */
	int exported;	    /* a descriptor for children, plus 1; or 0 */
};

extern PyTypeObject *channel_type;

/* Every use of @chan is between these two. The first returns false with an exception. */
bool channel_enter(struct channel *self);
void channel_leave(struct channel *self);

/* Raises what fits a failed call, with the channel's reason. @side is "Empty", "Full" or NULL. */
PyObject *channel_error(struct channel *self, ssize_t error, const char *side);

/* These two go by @objects. */
int channel_encode(struct channel *self, PyObject *value, struct encoded *out);
PyObject *channel_decode(struct channel *self, const char *data, size_t size);

/* Puts the message and frees it. Returns 0, a negative errno or RAISED. */
int channel_send(struct channel *self, struct encoded *message, int64_t timeout);
/* Holds the next message. */
int channel_acquire(struct channel *self, struct sluice_message *out, int64_t timeout);

/* A message that has been taken: a small one is copied, and a large one read where it is. */
struct received {
	sluice_chan *chan;
	const char *data;
	size_t size;
	bool is_held;
	struct sluice_message held;
	char *allocated; /* where a large one cannot be held */
	char small[SMALL_MESSAGE];
};

/* A blocking_fn for a struct received that has its @chan. It does not need the GIL. */
ssize_t receive(void *received, int64_t timeout);
void received_free(struct received *received);

/* message.c: the methods for held messages and for calls. */
PyObject *channel_hold(struct channel *self, PyObject *timeout);
PyObject *channel_hold_aside(struct channel *self, PyObject *unused);
PyObject *channel_call_start(struct channel *self, PyObject *args);
PyObject *channel_call_wait(struct channel *self, PyObject *args);
PyObject *channel_call_cancel(struct channel *self, PyObject *call);
PyObject *channel_select_reply(struct channel *self, PyObject *args);

#endif
