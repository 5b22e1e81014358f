// SPDX-License-Identifier: MIT
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

#include "history.h"
#include "output.h"

#define CHUNK 128

struct walk {
	sluice_queue *queue;
	struct store store;
	unsigned int flags;
	uint64_t last;
	int64_t clock;
	struct sluice_task_entry *entries; /* the module's, a chunk at a time */
	int count, at;
	bool exhausted;
};

static bool finished(const struct sluice_task_result *result)
{
	return result->state >= SLUICE_TASK_DONE;
}

static bool rebooted_since(int64_t time_of_day)
{
	struct timespec up;

	clock_gettime(CLOCK_BOOTTIME, &up);
	return time_of_day <
	       task_record_clock() + sluice_now() - (up.tv_sec * 1000000000LL + up.tv_nsec);
}

/*
 * The status of a task that was just found, if it has finished. A task of another queue that has
 * not, and whose worker is gone, never will.
 */
static bool final_status(const sluice_queue *queue, const struct store *store, uint64_t id,
			 struct record_status *status)
{
	const struct record_header *header = &store->record->header;
	size_t index = id - header->first;

	if (!task_record_status(store->record, index, status))
		return false;
	if (finished(&status->result))
		return true;
	if (queue_has_tag(queue, header->tag) || task_store_has_worker(store))
		return false;
	/* The worker may have written the result just before it left. */
	if (task_record_status(store->record, index, status) && finished(&status->result))
		return true;
	status->result.state = SLUICE_TASK_FAILED;
	status->result.reason = SLUICE_REASON_WORKER;
	status->result.code = rebooted_since(header->submitted) ? ESHUTDOWN : 0;
	return true;
}

bool history_restore(sluice_queue *queue, struct store *store, const uint64_t *ids, size_t count)
{
	struct record_status status;
	bool restored = false;

	for (size_t i = 0; i < count; i++) {
		if (ids[i] < SLUICE_CHOSEN_ID && task_store_find(store, ids[i]) &&
		    final_status(queue, store, ids[i], &status)) {
			int err = queue_ioctl(queue, SLUICE_QUEUE_RESTORE, &status.result);

			/* Another process may have been quicker. */
			restored |= !err || err == -EEXIST;
		}
	}
	return restored;
}

int history_ioctl(sluice_queue *queue, unsigned int cmd, const void *arg, const uint64_t *ids,
		  size_t count)
{
	int ret = queue_ioctl(queue, cmd, arg);

	if (ret == -ENOENT && !queue_is_private(queue)) {
		SLUICE_DEFER_CANCEL();
		struct store store;

		task_store_open(&store, queue, false);
		if (history_restore(queue, &store, ids, count))
			ret = queue_ioctl(queue, cmd, arg);
		task_store_close(&store);
	}
	return ret;
}

/*
 * The module knows best, but only of its own tasks. It can have another task under a recorded id,
 * from a submit that used another spool: here the id then means the recorded one.
 */
int history_find(sluice_queue *queue, struct store *store, uint64_t id,
		 struct sluice_task_result *result, struct queue_tag *tag)
{
	bool recorded = task_store_find(store, id);
	struct record_status status;
	int ret = -ENOENT;

	*tag = recorded ? store->record->header.tag : queue_tag(queue);
	if (queue_has_tag(queue, *tag))
		ret = queue_collect(queue, &id, 1, result, 0);
	if (ret == -ENOENT && recorded && final_status(queue, store, id, &status)) {
		*result = status.result;
		return 0;
	}
	return store->error ?: MIN(ret, 0);
}

/* The module's task with the lowest id from @id on, NULL if none, or an error in walk->store. */
static const struct sluice_task_entry *next_entry(struct walk *walk, uint64_t id)
{
	while (walk->at < walk->count && walk->entries[walk->at].result.id < id)
		walk->at++;
	if (walk->at == walk->count && !walk->exhausted) {
		int room = MIN(walk->last - id, CHUNK - 1) + 1;
		int count = sluice_queue_list(walk->queue, id, walk->entries, room);

		if (count < 0)
			walk->store.error = count;
		walk->at = 0;
		walk->count = MAX(count, 0);
		walk->exhausted = count < room;
	}
	if (walk->at == walk->count || walk->entries[walk->at].result.id > walk->last)
		return NULL;
	return &walk->entries[walk->at];
}

static void set_times(struct sluice_task_info *info, int64_t clock)
{
	const struct sluice_task_result *result = &info->entry.result;

	info->submitted = (int64_t)(result->submitted + clock);
	info->started = result->started ? (int64_t)(result->started + clock) : 0;
	info->ended = result->ended ? (int64_t)(result->ended + clock) : 0;
}

/* Returns false if the task is not to be shown. @entry, unless NULL, is the module's for that id. */
static bool describe_recorded(struct walk *walk, uint64_t id, const struct sluice_task_entry *entry,
			      struct sluice_task_info *info)
{
	const struct record *record = walk->store.record;
	size_t index = id - record->header.first;
	struct record_status status = { .clock = walk->clock };

	if (entry && queue_has_tag(walk->queue, record->header.tag)) {
		info->entry = *entry;
		if (finished(&record->tasks[index].status.result))
			status.clock = record->tasks[index].status.clock;
	} else if (final_status(walk->queue, &walk->store, id, &status)) {
		info->entry.result = status.result;
	} else {
		return false;
	}
	snprintf(info->entry.label, sizeof(info->entry.label), "%s",
		 task_record_label(record, index));
	set_times(info, status.clock);
	info->submitted = record->header.submitted;
	info->cpu_time = record->tasks[index].usage.cpu_time;
	info->peak_memory = record->tasks[index].usage.peak_memory;
	return true;
}

static int visit_one(struct walk *walk, uint64_t id, const struct sluice_task_entry *entry,
		     int (*visit)(const struct sluice_task_info *, void *), void *context)
{
	struct sluice_task_info info = {};
	struct unpacked unpacked = {};
	int ret = 0;

	if (task_store_find(&walk->store, id)) {
		if (!describe_recorded(walk, id, entry, &info))
			return 0;
		if (walk->flags & SLUICE_VISIT_TASKS)
			ret = task_record_unpack(walk->store.record, id - walk->store.range.first,
						 &unpacked);
		if (ret == -ENOMEM)
			return ret;
		info.task = unpacked.arrays ? &unpacked.task : NULL;
	} else if (entry) {
		info.entry = *entry;
		set_times(&info, walk->clock);
	} else {
		return 0;
	}
	ret = visit(&info, context);
	free(unpacked.arrays);
	return MIN(ret, 0);
}

int sluice_queue_visit(sluice_queue *queue, uint64_t first, uint64_t last, unsigned int flags,
		       int (*visit)(const struct sluice_task_info *info, void *context),
		       void *context)
{
	SLUICE_DEFER_CANCEL();
	struct walk walk = { .queue = queue,
			     .flags = flags,
			     .last = MIN(last, 2 * SLUICE_CHOSEN_ID),
			     .clock = task_record_clock() };
	uint64_t recorded = 0;
	int err = 0;

	if (flags & ~SLUICE_VISIT_TASKS)
		return -EINVAL;
	walk.entries = malloc(CHUNK * sizeof(*walk.entries));
	if (!walk.entries)
		return -ENOMEM;
	task_store_open(&walk.store, queue, false);
	for (uint64_t id = first ?: 1; id <= walk.last && !err; id++) {
		const struct sluice_task_entry *entry = next_entry(&walk, id);

		if (recorded < id)
			recorded = task_store_next(&walk.store, id, walk.last) ?: UINT64_MAX;
		id = MIN(recorded, entry ? entry->result.id : UINT64_MAX);
		if (id == UINT64_MAX || walk.store.error)
			break;
		err = visit_one(&walk, id, entry && entry->result.id == id ? entry : NULL, visit,
				context);
	}
	task_store_close(&walk.store);
	free(walk.entries);
	return err ?: walk.store.error ?: (int)walk.store.unreadable;
}

/* @result is what the module had under the id when it cleared it, or zeros. */
static int clear_files(sluice_queue *queue, struct store *store, uint64_t id,
		       const struct sluice_task_result *result)
{
	struct record_status status;

	if (!task_store_find(store, id)) {
		if (finished(result) && result->kind == SLUICE_TASK_COMMAND && result->attempts)
			task_output_remove(store->folder, queue_tag(queue), id);
		return 0;
	}
	if (queue_has_tag(queue, store->record->header.tag) ?
		    result->id && !finished(result) :
		    !final_status(queue, store, id, &status))
		return 0;
	task_output_remove(store->folder, store->record->header.tag, id);
	return task_store_clear(store, id);
}

int sluice_queue_clear(sluice_queue *queue, const uint64_t *ids, size_t count)
{
	SLUICE_DEFER_CANCEL();
	struct sluice_task_result results[CHUNK];
	struct store store;
	bool opened = false;
	int err = 0;

	for (size_t at = 0; at < count && err >= 0; at += CHUNK) {
		size_t some = MIN(count - at, CHUNK);

		err = queue_collect(queue, ids + at, some, results, SLUICE_COLLECT_CLEAR);
		for (size_t i = 0; i < some && err >= 0; i++) {
			/* A private queue's kernel tasks have no files. */
			if (queue_is_private(queue) &&
			    (results[i].kind != SLUICE_TASK_COMMAND || !results[i].attempts))
				continue;
			if (!opened)
				task_store_open(&store, queue, false);
			opened = true;
			err = clear_files(queue, &store, ids[at + i], &results[i]);
		}
	}
	if (opened)
		task_store_close(&store);
	return MIN(err, 0);
}
