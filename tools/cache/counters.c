// SPDX-License-Identifier: MIT
#include <errno.h>
#include <glib.h>
#include <linux/perf_event.h>
#include <math.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/command.h"
#include "common/text.h"
#include "counters.h"

#define LOAD_MISSES(cache) \
	((cache) | PERF_COUNT_HW_CACHE_OP_READ << 8 | PERF_COUNT_HW_CACHE_RESULT_MISS << 16)

/* Named as perf names them. */
static const struct event {
	const char *name;
	uint32_t type;
	uint64_t config;
} events[] = {
	{ "cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES },
	{ "instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS },
	{ "cache-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES },
	{ "branch-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES },
	{ "L1-dcache-load-misses", PERF_TYPE_HW_CACHE, LOAD_MISSES(PERF_COUNT_HW_CACHE_L1D) },
	{ "LLC-load-misses", PERF_TYPE_HW_CACHE, LOAD_MISSES(PERF_COUNT_HW_CACHE_LL) },
	{ "dTLB-load-misses", PERF_TYPE_HW_CACHE, LOAD_MISSES(PERF_COUNT_HW_CACHE_DTLB) },
	{ "page-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS },
	{ "context-switches", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES },
};

static int open_event(const struct event *event, bool user_only)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = event->type,
		.config = event->config,
		.inherit = 1,
		.pinned = 1, /* counted all the time or not at all: never an estimate */
		.exclude_kernel = user_only,
		.exclude_hv = 1,
	};
	int fd;

	/* A switch happens in the kernel, so counting the user's would give a false zero. */
	if (user_only && event->type == PERF_TYPE_SOFTWARE &&
	    event->config == PERF_COUNT_SW_CONTEXT_SWITCHES)
		return -EACCES;
	fd = syscall(SYS_perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

static int add_counter(struct counters *counters, const struct event *event)
{
	int fd = open_event(event, false);

	if (fd == -EACCES) {
		fd = open_event(event, true);
		counters->user_only |= fd >= 0;
	}
	if (fd < 0)
		return fd;
	counters->names[counters->count] = event->name;
	counters->fds[counters->count++] = fd;
	return 0;
}

char *counters_open(struct counters *counters, const char *names)
{
	g_auto(GStrv) list = g_strsplit(names, ",", 0);
	g_autoptr(GString) missing = g_string_new(NULL);
	bool refused = false;

	*counters = (struct counters){};
	if (g_strv_length(list) > MAX_COUNTERS)
		die(EXIT_USAGE, "--counters: at most %d events", MAX_COUNTERS);
	for (char **name = list; *name; name++) {
		int error = add_counter(counters,
					&events[option_choice("--counters", *name, events)]);

		if (error)
			g_string_append_printf(missing, "%s%s", missing->len ? ", " : "", *name);
		refused |= error == -EACCES || error == -EPERM;
	}
	if (!missing->len)
		return NULL;
	return g_strdup_printf(
		"Not counted: %s. %s", missing->str,
		refused ? "That needs root, or a lower kernel.perf_event_paranoid." :
			  "No PMU here offers that; `sluice cache sim` counts misses without one.");
}

void counters_close(struct counters *counters)
{
	while (counters->count)
		close(counters->fds[--counters->count]);
}

void counters_read(const struct counters *counters, double *values)
{
	for (size_t i = 0; i < counters->count; i++) {
		uint64_t value;

		values[i] = read(counters->fds[i], &value, sizeof(value)) == sizeof(value) ?
				    (double)value :
				    NAN;
	}
}
