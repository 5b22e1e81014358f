/* SPDX-License-Identifier: MIT */
/*
 * Commands' output on disk. A task that writes anything has one file in the spool, EPOCH-QUEUE-ID:
 * the magic line, then each piece of output with a header, in the order in which they came.
 */
#ifndef SLUICE_QUEUE_OUTPUT_H
#define SLUICE_QUEUE_OUTPUT_H

#include "queue.h"

struct output_writer {
	int folder; /* borrowed, until the file is open */
	struct queue_tag tag;
	uint64_t id;
	int fd; /* -1 until there is output */
	uint64_t bytes;
};

/* Reads a file that may still be growing. To begin with it has @fd, and zeros. */
struct output_reader {
	int fd;
	off_t offset;
	uint32_t stream, left; /* of the piece at that offset */
	uint64_t bytes;
};

int task_output_create(struct output_writer *writer); /* unless the file is open already */
int task_output_append(struct output_writer *writer, int stream, const void *data, size_t size);
void task_output_remove(int folder, struct queue_tag tag, uint64_t id);
/* Writes all that the file has gained to the two descriptors @to. */
int task_output_replay(struct output_reader *reader, const int to[2]);

#endif
