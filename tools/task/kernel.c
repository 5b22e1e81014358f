// SPDX-License-Identifier: MIT
/* `task submit --kernel`: kernel tasks on scratch memory, which lives as long as the task. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/element.h"
#include "task.h"

#define WORD sizeof(uint64_t)
#define MAX_SIZE (1ULL << 40)

enum {
	OPTION_KERNEL = 0x200,
	OPTION_SIZE,
	OPTION_TYPE,
	OPTION_OP,
	OPTION_STRIDE,
	OPTION_STEPS,
	OPTION_CHASE,
	OPTION_WRITE,
};

#define GIVEN(key) (1U << ((key)-OPTION_KERNEL))

static const struct argp_option options[] = {
	{ "kernel", OPTION_KERNEL, "KIND", 0, "copy, reduce or walk SIZE (1M); sleep T (1s); nop",
	  0 },
	{ "size", OPTION_SIZE, "SIZE", 0, "another way to give SIZE", 0 },
	{ "type", OPTION_TYPE, "TYPE", 0, "reduce: i8 to u64, f16, bf16, f32 (default), f64", 0 },
	{ "op", OPTION_OP, "OP", 0, "reduce: sum (default), prod, min, max, and, or, xor", 0 },
	{ "stride", OPTION_STRIDE, "BYTES", 0, "walk: from one word to the next (64)", 0 },
	{ "steps", OPTION_STEPS, "N", 0, "walk: how many words (one pass)", 0 },
	{ "chase", OPTION_CHASE, NULL, 0, "walk: follow pointers, in random order", 0 },
	{ "write", OPTION_WRITE, NULL, 0, "walk: write each word too", 0 },
	{}
};

static const struct {
	const char *name;
	enum sluice_task_kind kind;
	unsigned int takes;
} kinds[] = {
	{ "copy", SLUICE_TASK_COPY, GIVEN(OPTION_SIZE) },
	{ "reduce", SLUICE_TASK_REDUCE,
	  GIVEN(OPTION_SIZE) | GIVEN(OPTION_TYPE) | GIVEN(OPTION_OP) },
	{ "walk", SLUICE_TASK_WALK,
	  GIVEN(OPTION_SIZE) | GIVEN(OPTION_STRIDE) | GIVEN(OPTION_STEPS) | GIVEN(OPTION_CHASE) |
		  GIVEN(OPTION_WRITE) },
	{ "sleep", SLUICE_TASK_SLEEP, 0 },
	{ "nop", SLUICE_TASK_NOP, 0 },
};

static void refuse_options(unsigned int given, const char *kind)
{
	for (const struct argp_option *option = options + 1; option->name; option++)
		if (given & GIVEN(option->key))
			die(EXIT_USAGE, "--%s is not for a %s task", option->name, kind);
}

static error_t parse(int key, char *arg, struct argp_state *state)
{
	struct kernel_options *chosen = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		*chosen = (struct kernel_options){ .stride = 64, .type = SLUICE_F32 };
		return 0;
	case ARGP_KEY_END:
		if (!chosen->kind)
			refuse_options(chosen->given, "command");
		return 0;
	case OPTION_KERNEL:
		chosen->kind = arg;
		break;
	case OPTION_SIZE:
		chosen->amount = arg;
		break;
	case OPTION_TYPE:
		chosen->type = option_type(arg);
		break;
	case OPTION_OP:
		chosen->op = option_op(arg);
		break;
	case OPTION_STRIDE:
		chosen->stride = option_size("--stride", arg, WORD, MAX_SIZE);
		break;
	case OPTION_STEPS:
		chosen->steps = option_size("--steps", arg, 1, INT64_MAX);
		break;
	case OPTION_CHASE:
	case OPTION_WRITE:
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	chosen->given |= GIVEN(key);
	return 0;
}

const struct argp kernel_options_argp = { .options = options, .parser = parse };

static size_t size_of(const struct kernel_options *chosen, size_t unit)
{
	size_t size = option_size("SIZE", chosen->amount ?: "1M", unit, MAX_SIZE);

	if (size % unit)
		die(EXIT_USAGE, "SIZE: %zu is not a multiple of %zu", size, unit);
	return size;
}

static void describe_reduce(const struct kernel_options *chosen, struct sluice_task *task)
{
	size_t unit = sluice_type_size(chosen->type);

	if (!sluice_element_size(chosen->type, chosen->op))
		die(EXIT_USAGE, "--op %s is only for integers", sluice_op_name(chosen->op));
	task->reduce.count = size_of(chosen, unit) / unit;
	task->reduce.type = chosen->type;
	task->reduce.op = chosen->op;
}

static void describe_walk(const struct kernel_options *chosen, struct sluice_task *task)
{
	if (chosen->stride % WORD)
		die(EXIT_USAGE, "--stride: it must be a multiple of %zu", WORD);
	task->walk.size = size_of(chosen, chosen->stride);
	task->walk.stride = chosen->stride;
	task->walk.steps = chosen->steps ?: task->walk.size / chosen->stride;
	task->walk.flags = (chosen->given & GIVEN(OPTION_CHASE) ? SLUICE_WALK_CHASE : 0) |
			   (chosen->given & GIVEN(OPTION_WRITE) ? SLUICE_WALK_WRITE : 0);
}

void kernel_task_describe(const struct kernel_options *chosen, struct sluice_task *task)
{
	size_t row = option_choice("--kernel", chosen->kind, kinds);

	refuse_options(chosen->given & ~kinds[row].takes, chosen->kind);
	task->kind = kinds[row].kind;
	if (!task->label)
		task->label = must_format("%s%s%.32s", chosen->kind, chosen->amount ? " " : "",
					  chosen->amount ?: "");
	if (task->kind == SLUICE_TASK_COPY)
		task->copy.size = size_of(chosen, 1);
	else if (task->kind == SLUICE_TASK_REDUCE)
		describe_reduce(chosen, task);
	else if (task->kind == SLUICE_TASK_WALK)
		describe_walk(chosen, task);
	else if (task->kind == SLUICE_TASK_SLEEP)
		task->sleep.time = option_time("sleep", chosen->amount ?: "1s");
	else if (chosen->amount)
		die(EXIT_USAGE, "a nop task takes no argument");
}

/* Sattolo's shuffle links all nodes into one cycle. */
static void link_at_random(uint64_t *words, size_t size, size_t stride)
{
	size_t apart = stride / WORD, nodes = size / stride;

	for (size_t i = 0; i < nodes; i++)
		words[i * apart] = i * stride;
	for (size_t i = nodes - 1; i > 0; i--) {
		size_t other = (size_t)(drand48() * (double)i);
		uint64_t next = words[i * apart];

		words[i * apart] = words[other * apart];
		words[other * apart] = next;
	}
}

static int add_scratch(sluice_queue *queue, size_t size, void **memory)
{
	return sluice_alloc(size, memory) ?: sluice_queue_add_buffer(queue, *memory, size);
}

int kernel_task_equip(sluice_queue *queue, struct sluice_task *task)
{
	void *memory;
	int buffer = 0;

	if (task->kind == SLUICE_TASK_COPY) {
		buffer = add_scratch(queue, 2 * task->copy.size, &memory);
		task->copy.to = (struct sluice_place){ buffer, 0 };
		task->copy.from = (struct sluice_place){ buffer, task->copy.size };
	} else if (task->kind == SLUICE_TASK_REDUCE) {
		size_t size = task->reduce.count * sluice_type_size(task->reduce.type);

		buffer = add_scratch(queue, 2 * size, &memory);
		task->reduce.to = task->reduce.a = (struct sluice_place){ buffer, 0 };
		task->reduce.b = (struct sluice_place){ buffer, size };
	} else if (task->kind == SLUICE_TASK_WALK) {
		buffer = task->walk.buffer = add_scratch(queue, task->walk.size, &memory);
		if (buffer > 0 && task->walk.flags & SLUICE_WALK_CHASE)
			link_at_random(memory, task->walk.size, task->walk.stride);
	}
	return buffer < 0 ? buffer : 0;
}
