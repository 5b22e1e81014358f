/* SPDX-License-Identifier: MIT */
/* Reads a trace from memory, with the fast path or without. */
#ifndef TESTS_CACHE_READING_H
#define TESTS_CACHE_READING_H

#include <glib.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

#include "labs/sim/trace.h"

static inline void list_accesses(void *text, const struct access *accesses, size_t count)
{
	static const char letters[] = "?LSMI";

	for (const struct access *at = accesses; at < accesses + count; at++)
		g_string_append_printf(text, "%u%c%" PRIx64 ",%u ", at->core, letters[at->kind],
				       at->address, at->size);
}

/* Returns the accesses as text, or the error. */
static inline char *read_as(const void *bytes, size_t size, const struct format *format,
			    struct dialect dialect)
{
	g_autoptr(GString) text = g_string_new(NULL);
	struct trace trace = { format, dialect, .cores = 4, .instructions = true,
			       .sink = { list_accesses, text } };
	int fd = memfd_create("trace", 0);
	char *error;

	g_assert(pwrite(fd, bytes, size, 0) == (ssize_t)size);
	error = trace_read(&trace, fd);
	close(fd);
	return error ?: g_strdup(text->str);
}

static inline char *read_trace(const void *bytes, size_t size, const struct format *format)
{
	return read_as(bytes, size, format, (struct dialect){});
}

static inline bool paths_agree(const void *bytes, size_t size, const struct format *format)
{
	struct format slow = *format;
	g_autofree char *with = read_trace(bytes, size, format);
	g_autofree char *without = NULL;

	slow.scan = NULL;
	without = read_trace(bytes, size, &slow);
	return g_str_equal(with, without);
}

#endif
