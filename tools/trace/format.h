/* SPDX-License-Identifier: MIT */
/* What the writer and the reader of recordings agree on, beyond perfetto.proto. */
#ifndef TRACE_FORMAT_H
#define TRACE_FORMAT_H

#include <stdio.h>
#include <zlib.h>

#include "perfetto.pb-c.h"
#include "round.h"

#define FORMAT_VERSION 2

#define PACKET_TAG 0x0a /* field 1 of Trace, with a length */
#define CHECKSUM_SIZE 4 /* the last bytes of a packet */
#define FTRACE_FLAG_HARDIRQ 0x08

/* Sets an optional field of a message. */
#define PB_SET(message, field, value) ((message)->has_##field = true, (message)->field = (value))

/* ftrace's prev_state has one bit for each state but the first. */
static inline int64_t state_to_ftrace(enum thread_state state)
{
	return (1 << state) >> 1;
}

static inline enum thread_state state_from_ftrace(int64_t bits)
{
	return bits & 0x1ff ? g_bit_storage(bits & 0x1ff) : STATE_RUNNABLE;
}

static inline uint32_t packet_checksum(const uint8_t *packet, size_t size)
{
	return crc32_z(0, packet, size - CHECKSUM_SIZE);
}

/* Write errors are left for ferror(). */
void packet_write(FILE *file, Pb__TracePacket *packet);

#endif
