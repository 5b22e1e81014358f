/* SPDX-License-Identifier: MIT */
/*
 * A record describes the tasks of one submit. It is a header, a struct record_task for each task,
 * and the bytes that their spans point at. Numbers are in the machine's byte order.
 */
#ifndef SLUICE_QUEUE_RECORD_H
#define SLUICE_QUEUE_RECORD_H

#include "queue.h"

#define RECORD_MAGIC "sluice record 1\n"

struct record_header {
	char magic[sizeof(RECORD_MAGIC) - 1];
	struct queue_tag tag;
	uint64_t size;	/* of the whole record */
	uint64_t first; /* the first task's id; the others follow */
	uint64_t count;
	int64_t submitted; /* CLOCK_REALTIME */
};

/* Bytes of the record. Strings each end with a NUL. */
struct span {
	uint32_t offset, size;
};

struct record_status {
	struct sluice_task_result result;
	int64_t clock; /* CLOCK_REALTIME less CLOCK_MONOTONIC, when this was written */
};

struct record_usage {
	int64_t cpu_time;
	uint64_t peak_memory;
};

/* The first three fields are each rewritten in place, perhaps by different processes. */
struct record_task {
	struct record_status status;
	struct record_usage usage;
	uint8_t cleared;
	uint8_t own_folder; /* it does not inherit the submitter's */
	uint16_t retries;
	uint32_t slots;
	int32_t pin; /* a CPU, or -1 */
	uint32_t reserved;
	int64_t delay, timeout, backoff, sleep;
	struct span label, words, folder, environment, after, cpus;
};

struct record {
	struct record_header header;
	struct record_task tasks[];
};

/* A task out of a record. Its strings stay there. */
struct unpacked {
	struct sluice_task task;
	struct sluice_command_options options;
	void *arrays; /* malloc'd */
};

/* The time of day, less the clock of sluice_now(). */
int64_t task_record_clock(void);

/* Memory for a record. It is shared, so that fork() need not copy it. NULL on failure. */
struct record *task_record_alloc(size_t size);
void task_record_free(struct record *record);
/* Describes valid tasks, with the caller's folder and environment. They have no ids yet. */
int task_record_build(const struct sluice_task *tasks, size_t count, struct record **out);
void task_record_set_ids(struct record *record, struct queue_tag tag, const uint64_t *ids);

/* Whether @size bytes begin as a record does. That makes the calls below safe on them. */
bool task_record_is_valid(const struct record *record, size_t size);
/* Copies a task's status. False if that makes no sense. */
bool task_record_status(const struct record *record, size_t index, struct record_status *status);
const char *task_record_label(const struct record *record, size_t index);
/* Returns 0, -EPROTO or -ENOMEM. */
int task_record_unpack(const struct record *record, size_t index, struct unpacked *out);

#endif
