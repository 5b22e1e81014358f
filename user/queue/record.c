// SPDX-License-Identifier: MIT
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "record.h"
#include "submit.h"

/* A record is built twice: first with no memory, to learn its size. */
struct builder {
	struct record *record;
	size_t size;
	const char *here;
	/* Commands that follow each other mostly share these two. */
	const char *folder;
	char *const *envp;
	struct span folder_span, envp_span;
};

int64_t task_record_clock(void)
{
	struct timespec day;

	clock_gettime(CLOCK_REALTIME, &day);
	return day.tv_sec * 1000000000LL + day.tv_nsec - sluice_now();
}

struct record *task_record_alloc(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	return memory == MAP_FAILED ? NULL : memory;
}

void task_record_free(struct record *record)
{
	if (record)
		munmap(record, record->header.size);
}

/* The words much as one would type them, cut short between two characters if they are many. */
static void label_from_words(char *const *argv, char label[SLUICE_LABEL_SIZE])
{
	size_t length = 0;

	for (char *const *word = argv; *word && length < SLUICE_LABEL_SIZE; word++) {
		bool plain = **word && !strpbrk(*word, " \t\n\"'\\$`|&;<>()*?[#~");
		const char *quote = plain ? "" : strchr(*word, '\'') ? "\"" : "'";

		length += snprintf(label + length, SLUICE_LABEL_SIZE - length, "%s%s%s%s",
				   word == argv ? "" : " ", quote, *word, quote);
	}
	if (length < SLUICE_LABEL_SIZE)
		return;
	length = SLUICE_LABEL_SIZE - sizeof("...");
	while (length && (label[length] & 0xc0) == 0x80)
		length--;
	memcpy(label + length, "...", sizeof("..."));
}

static struct span add_bytes(struct builder *builder, const void *bytes, size_t size)
{
	struct span span = { builder->size, size };

	if (builder->record && size)
		memcpy((char *)builder->record + builder->size, bytes, size);
	builder->size += size;
	return span;
}

static struct span add_string(struct builder *builder, const char *string)
{
	return add_bytes(builder, string, strlen(string) + 1);
}

static struct span add_strings(struct builder *builder, char *const *strings)
{
	size_t start = builder->size;

	while (strings && *strings)
		add_string(builder, *strings++);
	return (struct span){ start, builder->size - start };
}

static int add_command(struct builder *builder, const struct sluice_task *task,
		       struct record_task *stored)
{
	struct sluice_command_options options;
	int err = task_command_options(task, &options);
	const char *folder = options.folder ?: builder->here;
	char *const *envp = options.envp ?: environ;
	size_t start;

	if (folder != builder->folder)
		builder->folder_span = add_string(builder, builder->folder = folder);
	if (envp != builder->envp)
		builder->envp_span = add_strings(builder, builder->envp = envp);
	stored->own_folder = !!options.folder;
	stored->folder = builder->folder_span;
	stored->environment = builder->envp_span;
	stored->slots = options.slots;
	stored->backoff = options.backoff;
	stored->cpus = add_bytes(builder, options.cpus, options.cpus ? options.cpus_size : 0);
	start = builder->size;
	stored->words = add_strings(builder, task->command.argv);
	return builder->size - start + stored->environment.size > SLUICE_MAX_COMMAND ? -E2BIG : err;
}

static int add_task(struct builder *builder, const struct sluice_task *task,
		    struct record_task *stored)
{
	bool is_command = task->kind == SLUICE_TASK_COMMAND;
	int pin = task->flags & SLUICE_TASK_PINNED ? (int)task->cpu : -1;
	char label[SLUICE_LABEL_SIZE] = "";

	if (task->nr_after > SLUICE_MAX_IDS)
		return -E2BIG;
	*stored = (struct record_task){
		.status.result = { .kind = task->kind,
				   .flags = task->flags & (SLUICE_TASK_PINNED | SLUICE_TASK_BOUND),
				   .cpu = pin,
				   .priority = task->priority },
		.cleared = !!(task->flags & SLUICE_TASK_TRANSIENT),
		.retries = task->retries,
		.pin = pin,
		.delay = task->delay,
		.timeout = task->timeout,
		.sleep = task->kind == SLUICE_TASK_SLEEP ? task->sleep.time : 0,
	};
	if (is_command && !task->label)
		label_from_words(task->command.argv, label);
	stored->label = add_string(builder, task->label ?: label);
	stored->after = add_bytes(builder, task->after, task->nr_after * sizeof(*task->after));
	return is_command ? add_command(builder, task, stored) : 0;
}

static int add_tasks(struct builder *builder, const struct sluice_task *tasks, size_t count)
{
	struct record_task scratch;
	int err = 0;

	builder->size = sizeof(struct record) + count * sizeof(struct record_task);
	for (size_t i = 0; i < count && !err; i++) {
		err = add_task(builder, &tasks[i],
			       builder->record ? &builder->record->tasks[i] : &scratch);
		if (builder->size > UINT32_MAX)
			return -E2BIG;
	}
	return err;
}

int task_record_build(const struct sluice_task *tasks, size_t count, struct record **out)
{
	/* A folder that has been deleted has no name, but a command can still inherit it. */
	char *here = getcwd(NULL, 0);
	struct builder measure = { .here = here ?: "" }, fill = measure;
	int err = add_tasks(&measure, tasks, count);

	if (!err) {
		fill.record = task_record_alloc(measure.size);
		err = fill.record ? add_tasks(&fill, tasks, count) : -ENOMEM;
	}
	free(here);
	if (fill.record) {
		fill.record->header = (struct record_header){ .size = measure.size,
							      .count = count };
		memcpy(fill.record->header.magic, RECORD_MAGIC, sizeof(fill.record->header.magic));
	}
	*out = fill.record;
	return err;
}

void task_record_set_ids(struct record *record, struct queue_tag tag, const uint64_t *ids)
{
	int64_t clock = task_record_clock(), now = sluice_now();

	record->header.tag = tag;
	record->header.first = record->header.count ? ids[0] : 0;
	record->header.submitted = clock + now;
	for (size_t i = 0; i < record->header.count; i++) {
		record->tasks[i].status.result.id = ids[i];
		record->tasks[i].status.result.submitted = now;
		record->tasks[i].status.clock = clock;
	}
}

bool task_record_is_valid(const struct record *record, size_t size)
{
	return size >= sizeof(*record) &&
	       !memcmp(record->header.magic, RECORD_MAGIC, sizeof(record->header.magic)) &&
	       record->header.size == size &&
	       record->header.count <= (size - sizeof(*record)) / sizeof(struct record_task);
}

bool task_record_status(const struct record *record, size_t index, struct record_status *status)
{
	const struct sluice_task_result *result = &status->result;

	*status = record->tasks[index].status;
	return result->id == record->header.first + index && result->kind < SLUICE_NR_TASK_KINDS &&
	       result->state < SLUICE_NR_TASK_STATES && result->reason < SLUICE_NR_REASONS;
}

/* NULL if the span leaves the record. */
static char *span_bytes(const struct record *record, struct span span)
{
	if ((uint64_t)span.offset + span.size > record->header.size)
		return NULL;
	return (char *)record + span.offset;
}

/* How many strings the span has, or -1 if it is not made of strings. */
static ssize_t count_strings(const struct record *record, struct span span)
{
	const char *bytes = span_bytes(record, span);
	ssize_t count = 0;

	if (!bytes || (span.size && bytes[span.size - 1]))
		return -1;
	for (size_t at = 0; at < span.size; at += strlen(bytes + at) + 1)
		count++;
	return count;
}

static const char *span_string(const struct record *record, struct span span)
{
	return count_strings(record, span) == 1 ? span_bytes(record, span) : "";
}

const char *task_record_label(const struct record *record, size_t index)
{
	return span_string(record, record->tasks[index].label);
}

static char **point_at_strings(char **pointers, char *strings, size_t count)
{
	for (size_t i = 0; i < count; i++, strings += strlen(strings) + 1)
		pointers[i] = strings;
	pointers[count] = NULL;
	return pointers;
}

static void unpack_dependencies(const struct record *record, struct span span, uint64_t *after)
{
	for (size_t i = 0; i < span.size / sizeof(*after); i++) {
		memcpy(&after[i], span_bytes(record, span) + i * sizeof(*after), sizeof(*after));
		if (after[i] >= SLUICE_IN_BATCH(0))
			after[i] += record->header.first - SLUICE_IN_BATCH(0);
	}
}

int task_record_unpack(const struct record *record, size_t index, struct unpacked *out)
{
	const struct record_task stored = record->tasks[index];
	bool is_command = stored.status.result.kind == SLUICE_TASK_COMMAND;
	ssize_t words = count_strings(record, stored.words);
	ssize_t settings = count_strings(record, stored.environment);
	size_t nr_after = stored.after.size / sizeof(uint64_t);
	uint64_t *after;
	char **strings;

	out->arrays = NULL;
	if (words < is_command || settings < 0 || !span_bytes(record, stored.after) ||
	    !span_bytes(record, stored.cpus))
		return -EPROTO;
	after = malloc(nr_after * sizeof(*after) + (words + settings + 2) * sizeof(*strings));
	if (!after)
		return -ENOMEM;
	out->arrays = after;
	strings = (char **)(after + nr_after);
	unpack_dependencies(record, stored.after, after);
	out->task = (struct sluice_task){
		.kind = stored.status.result.kind,
		.flags = stored.pin >= 0 ? SLUICE_TASK_PINNED : 0,
		.cpu = stored.pin >= 0 ? stored.pin : 0,
		.priority = stored.status.result.priority,
		.retries = stored.retries,
		.delay = stored.delay,
		.timeout = stored.timeout,
		.label = task_record_label(record, index),
		.after = after,
		.nr_after = nr_after,
		.sleep.time = stored.sleep,
	};
	if (!is_command)
		return 0;
	out->options = (struct sluice_command_options){
		.size = sizeof(out->options),
		.slots = stored.slots,
		.backoff = stored.backoff,
		.cpus = stored.cpus.size ? span_bytes(record, stored.cpus) : NULL,
		.cpus_size = stored.cpus.size,
		.folder = span_string(record, stored.folder),
		.envp = point_at_strings(strings, span_bytes(record, stored.environment), settings),
	};
	out->task.flags |= SLUICE_TASK_OPTIONS;
	out->task.command.options = &out->options;
	out->task.command.argv = point_at_strings(strings + settings + 1,
						  span_bytes(record, stored.words), words);
	return 0;
}
