/* SPDX-License-Identifier: MIT */
/*
 * Objects as messages. Pickling a small object takes ten times as long as moving it, so those made
 * only of built-in types, functions and plain records have a short encoding here. All others are
 * pickled as multiprocessing would, by sluice._pickling.
 */
#ifndef SLUICE_PYTHON_CODEC_H
#define SLUICE_PYTHON_CODEC_H

#include "module.h"

/* A message up to this size is built, and taken, on the stack. */
#define SMALL_MESSAGE 4096

/* A message in parts, so that a large buffer is copied only into the channel. */
struct encoded {
	struct iovec *parts;
	size_t count, size;
	Py_buffer *views; /* of all parts but the first; NULL if there are none */
	struct iovec first;
	char small[SMALL_MESSAGE];
};

/* The message begins with @prefix, which must be short. Returns 0, or -1 with an exception. */
int encode(PyObject *object, const void *prefix, size_t prefix_size, struct encoded *out);
/* The bytes of a buffer, as they are. */
int encode_raw(PyObject *buffer, struct encoded *out);
void encoded_free(struct encoded *encoded);

/* The result does not refer to @data. */
PyObject *decode(const char *data, size_t size);

#endif
