// SPDX-License-Identifier: MIT
#include "grouper.h"

#include <errno.h>
#include <sys/param.h>
#include <unistd.h>

#include "saved.h"

/* As in xargs. A script is one argument, which can have no more. */
#define MAX_ARGUMENT_BYTES (128 * 1024L)

/*
 * The inputs of a group may belong together, as in `-n 2 cp`, and one of them may also be in
 * another. So while the groups are those that the log has, each is skipped or run as a whole, and
 * keeps its number. Once they differ, inputs are skipped one by one, and numbers are new ones.
 */
static void leave_logged_groups(struct grouper *grouper)
{
	grouper->as_logged = false;
	grouper->number = MAX(grouper->number, grouper->log->last_number);
}

void grouper_start(struct grouper *grouper, struct source *source, struct joblog *log,
		   unsigned int nr_slots)
{
	/* The kernel's limit also covers the environment, and a pointer for each argument. */
	size_t room = MIN(MAX_ARGUMENT_BYTES, sysconf(_SC_ARG_MAX) / 8);

	*grouper = (struct grouper){ .source = source, .log = log, .nr_slots = nr_slots };
	grouper->room = room - MIN(room, template_size(&map_options.command));
	grouper->as_logged = map_options.max_inputs > 1;
	if (grouper->as_logged &&
	    (map_options.command.repeats_words || log->most_inputs != map_options.max_inputs))
		leave_logged_groups(grouper);
}

static struct job *new_job(struct grouper *grouper, struct values inputs, size_t nr_inputs)
{
	struct job *job = must(calloc(1, sizeof(*job)));

	job->number = ++grouper->number;
	job->nr_inputs = nr_inputs;
	buffer_add(&job->inputs, inputs.bytes, inputs.size);
	if (map_options.results)
		job->folder = saved_folder(inputs, job->number);
	return job;
}

static int next_single(struct grouper *grouper, struct job **out)
{
	struct input input;
	struct job *job;
	int error = grouper->source->next(grouper->source, &input);

	if (error)
		return error;
	job = new_job(grouper, input.values, 1);
	job->held = input.held;
	job->error = input.error;
	job->block = input.block;
	job->block_size = input.block.size;
	if (joblog_claim(grouper->log, input.values)) {
		grouper->nr_skipped++;
		job_free(job);
	} else {
		*out = job;
	}
	return 0;
}

/* A command that takes no input still must not get an endless number. */
static size_t size_of(struct values input)
{
	return template_size_of(&map_options.command, input) ?: input.size;
}

static void add_input(struct grouper *grouper, struct values input)
{
	if (!grouper->as_logged && joblog_claim(grouper->log, input)) {
		grouper->nr_skipped++;
		return;
	}
	buffer_add(&grouper->inputs, input.bytes, input.size);
	grouper->nr_inputs++;
	grouper->size += size_of(input);
}

static void clear_group(struct grouper *grouper)
{
	grouper->inputs.size = grouper->nr_inputs = grouper->size = 0;
}

static void regroup(struct grouper *grouper)
{
	struct buffer inputs = grouper->inputs;
	struct values rest = values_of(&inputs), input;

	grouper->inputs = (struct buffer){};
	clear_group(grouper);
	leave_logged_groups(grouper);
	while (values_next_input(&rest, &input))
		add_input(grouper, input);
	buffer_free(&inputs);
}

/* Makes a job of the group's first @count inputs. */
static struct job *take_inputs(struct grouper *grouper, size_t count)
{
	struct values rest = values_of(&grouper->inputs), input;
	struct job *job;
	size_t size;

	for (size_t i = 0; i < count; i++)
		values_next_input(&rest, &input);
	size = grouper->inputs.size - rest.size;
	job = new_job(grouper, (struct values){ grouper->inputs.bytes, size }, count);
	buffer_drop_front(&grouper->inputs, size);
	grouper->nr_inputs -= count;
	grouper->size = 0;
	return job;
}

/* As in GNU parallel, -X shares out the last inputs, so that a short list uses every slot. */
static struct job *close_group(struct grouper *grouper)
{
	if (grouper->as_logged && joblog_claim_job(grouper->log, values_of(&grouper->inputs))) {
		grouper->nr_skipped += grouper->nr_inputs;
		grouper->number++;
		clear_group(grouper);
		return NULL;
	}
	if (grouper->as_logged && joblog_has_number(grouper->log, grouper->number + 1)) {
		regroup(grouper);
		return NULL;
	}
	if (grouper->end && !grouper->share && map_options.command.repeats_words)
		grouper->share = howmany(grouper->nr_inputs, grouper->nr_slots);
	return take_inputs(grouper, MIN(grouper->nr_inputs, grouper->share ?: SIZE_MAX));
}

static int next_group(struct grouper *grouper, struct job **out)
{
	struct values *next = &grouper->next.values;
	bool full = grouper->nr_inputs == map_options.max_inputs;

	if (!full && !grouper->end && !next->size) {
		int error = grouper->source->next(grouper->source, &grouper->next);

		if (error && error != -EPIPE)
			return error;
		grouper->end = error;
	}
	if (next->size && grouper->nr_inputs)
		full |= grouper->size + size_of(*next) > grouper->room;
	if (full || (grouper->end && grouper->nr_inputs)) {
		*out = close_group(grouper);
		return 0;
	}
	if (next->size)
		add_input(grouper, *next);
	next->size = 0;
	return grouper->end;
}

int grouper_next(struct grouper *grouper, struct job **out)
{
	*out = NULL;
	return map_options.max_inputs > 1 ? next_group(grouper, out) : next_single(grouper, out);
}
