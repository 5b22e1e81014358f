// SPDX-License-Identifier: MIT
#include <errno.h>
#include <hwloc.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/command.h"
#include "common/output.h"
#include "common/text.h"
#include "settings.h"

/* Pairs of CPUs grow with the square, so a large machine is sampled. */
#define USUAL_CPUS 12
#define MAX_ORDER 4096
#define MAX_ORDERS 32

enum {
	OPT_VIA = 256,
	OPT_CPUS,
	OPT_ROUNDS,
	OPT_MAX_SIZE,
	OPT_COUNTERS
};

static const struct {
	unsigned int needs;
	struct argp_option option;
} offers[] = {
	{ 0,
	  { "via", OPT_VIA, "HOW", 0,
	    "native (default); or uring, for latency, line, assoc and locality: walk memory in "
	    "kernel tasks",
	    0 } },
	{ 0,
	  { "cpus", OPT_CPUS, "LIST", 0,
	    "Use these CPUs, such as 0,4-7 (default: up to 12, spread over the machine)", 0 } },
	{ 0, { "rounds", OPT_ROUNDS, "N", 0, "Measure each case N times", 0 } },
	{ TAKES_ORDERS, { "orders", 'n', "N,...", 0, "Multiply matrices of these orders", 0 } },
	{ TAKES_MAX_SIZE,
	  { "max-size", OPT_MAX_SIZE, "SIZE", 0, "End the sweep at this much memory", 0 } },
	{ 0,
	  { "counters", OPT_COUNTERS, "EVENT,...", 0,
	    "Count these events, such as cycles or page-faults", 0 } },
};

static cpu_set_t allowed_cpus(void)
{
	cpu_set_t allowed;

	if (sched_getaffinity(0, sizeof(allowed), &allowed))
		die_errno(EXIT_FAILURE, errno, "cannot tell which CPUs may be used");
	return allowed;
}

static void parse_cpus(struct lab *lab, const char *text)
{
	hwloc_bitmap_t list = must(hwloc_bitmap_alloc());
	cpu_set_t allowed = allowed_cpus();

	if (!g_regex_match_simple("^\\d{1,6}(-\\d{1,6})?(,\\d{1,6}(-\\d{1,6})?)*$", text, 0, 0) ||
	    hwloc_bitmap_list_sscanf(list, text) || hwloc_bitmap_iszero(list))
		die(EXIT_USAGE, "--cpus: '%s' is not a list such as 0,4-7", text);
	lab->cpu_count = 0;
	for (int cpu = hwloc_bitmap_first(list); cpu >= 0; cpu = hwloc_bitmap_next(list, cpu)) {
		if (!CPU_ISSET(cpu, &allowed))
			die(EXIT_USAGE, "--cpus: CPU %d is absent, offline or not allowed", cpu);
		if (lab->cpu_count == MAX_LAB_CPUS)
			die(EXIT_USAGE, "--cpus: at most %d CPUs", MAX_LAB_CPUS);
		lab->cpus[lab->cpu_count++] = cpu;
	}
	hwloc_bitmap_free(list);
}

static void spread_cpus(struct lab *lab)
{
	cpu_set_t allowed = allowed_cpus();
	unsigned int total = CPU_COUNT(&allowed), wanted = MIN(total, USUAL_CPUS), seen = 0;

	for (int cpu = 0; lab->cpu_count < wanted; cpu++)
		if (CPU_ISSET(cpu, &allowed) && seen++ == lab->cpu_count * total / wanted)
			lab->cpus[lab->cpu_count++] = cpu;
}

static int smaller_first(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

static void parse_orders(struct lab *lab, const char *text)
{
	g_auto(GStrv) words = g_strsplit(text, ",", 0);

	if (!*words || g_strv_length(words) > MAX_ORDERS)
		die(EXIT_USAGE, "--orders: give from 1 to %d numbers", MAX_ORDERS);
	g_clear_pointer(&lab->orders, g_array_unref);
	lab->orders = g_array_new(false, false, sizeof(unsigned int));
	for (char **word = words; *word; word++) {
		unsigned int order = option_integer("--orders", *word, 1, MAX_ORDER);

		g_array_append_val(lab->orders, order);
	}
	g_array_sort(lab->orders, smaller_first);
}

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	static const char *const ways[] = { "native", "uring" };
	struct settings *settings = state->input;
	struct lab *lab = &settings->lab;

	switch (key) {
	case OPT_VIA:
		settings->uring = option_choice("--via", arg, ways);
		break;
	case OPT_CPUS:
		parse_cpus(lab, arg);
		break;
	case OPT_ROUNDS:
		lab->rounds = option_integer("--rounds", arg, 1, MAX_ROUNDS);
		break;
	case 'n':
		parse_orders(lab, arg);
		break;
	case OPT_MAX_SIZE:
		/* A sweep may map it twice. */
		lab->max_size = option_size("--max-size", arg, 64 << 10,
					    sysconf(_SC_PHYS_PAGES) / 4 * lab->page);
		break;
	case OPT_COUNTERS:
		settings->counters = arg;
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

static void open_queue(struct settings *settings, unsigned int takes)
{
	int error;

	if (!(takes & TAKES_URING))
		die(EXIT_USAGE, "--via uring is for latency, line, assoc and locality");
	if (settings->counters)
		die(EXIT_USAGE, "--counters cannot follow kernel tasks; `sluice trace record` can");
	need_module(EXIT_FAILURE);
	error = sluice_queue_open(SLUICE_QUEUE_PRIVATE, &settings->lab.queue);
	if (error)
		die_errno(EXIT_FAILURE, error, "cannot open a task queue");
}

void settings_parse(struct settings *settings, const char *summary, unsigned int takes, int argc,
		    char **argv)
{
	g_autofree char *doc = g_strdup_printf("%s.\vExample:\n  %s --plot result.svg", summary,
					       argv[0]);
	struct argp_option options[ARRAY_SIZE(offers) + 1] = {}, *next = options;
	const struct argp argp = { .options = options,
				   .parser = parse_option,
				   .doc = doc,
				   .children = json_and_plot_options };
	struct lab *lab = &settings->lab;

	for (size_t i = 0; i < ARRAY_SIZE(offers); i++)
		if (!(offers[i].needs & ~takes))
			*next++ = offers[i].option;
	*settings = (struct settings){ .lab = { .page = getpagesize(), .rand = g_rand_new() } };
	argp_parse(&argp, argc, argv, 0, NULL, settings);
	if (!lab->cpu_count)
		spread_cpus(lab);
	hardware_probe(&lab->hardware, lab->cpus[0]);
	if (settings->uring)
		open_queue(settings, takes);
}

void settings_destroy(struct settings *settings)
{
	sluice_queue_free(settings->lab.queue);
	g_clear_pointer(&settings->lab.orders, g_array_unref);
	g_rand_free(settings->lab.rand);
}
