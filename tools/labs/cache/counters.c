// SPDX-License-Identifier: MIT
#include <errno.h>
#include <glib.h>
#include <math.h>
#include <unistd.h>

#include "common/command.h"
#include "counters.h"

static int add_counter(struct counters *counters, struct counter event)
{
	struct perf_event_attr attr = counter_attr(&event);
	int *fds = counters->fds[counters->count], kinds;
	bool partial;

	attr.inherit = true;
	attr.exclude_hv = true;
	kinds = counter_open_each_kind(&attr, 0, fds, &partial);
	if (kinds == -EACCES) {
		attr.exclude_kernel = true;
		kinds = counter_open_each_kind(&attr, 0, fds, &partial);
		counters->user_only |= kinds > 0;
	}
	if (kinds < 0)
		return kinds;
	if (partial)
		complain(
			"only some of this CPU's cores count %s; `taskset` can keep the run on them",
			event.name);
	counters->events[counters->count] = event;
	counters->kinds[counters->count++] = kinds;
	return 0;
}

char *counters_open(struct counters *counters, const char *names)
{
	g_auto(GStrv) list = g_strsplit(names, ",", 0);
	g_autoptr(GString) missing = g_string_new(NULL);
	int first_error = 0;

	*counters = (struct counters){};
	if (g_strv_length(list) > MAX_COUNTERS)
		die(EXIT_USAGE, "--counters: at most %d events", MAX_COUNTERS);
	for (char **name = list; *name; name++) {
		int error = add_counter(counters, counter_parse(g_strstrip(*name)));

		if (error)
			g_string_append_printf(missing, "%s%s", missing->len ? ", " : "", *name);
		first_error = first_error ?: error;
	}
	if (!first_error)
		return NULL;
	return g_strdup_printf("Not counted: %s; %s.", missing->str, counter_trouble(first_error));
}

void counters_close(struct counters *counters)
{
	for (; counters->count; counters->count--)
		for (int kind = 0; kind < counters->kinds[counters->count - 1]; kind++)
			close(counters->fds[counters->count - 1][kind]);
}

static double read_counter(const struct counters *counters, size_t index)
{
	uint64_t value, sum = 0;

	for (int kind = 0; kind < counters->kinds[index]; kind++) {
		if (read(counters->fds[index][kind], &value, sizeof(value)) != sizeof(value))
			return NAN;
		sum += value;
	}
	return sum;
}

void counters_read(const struct counters *counters, double *values)
{
	for (size_t i = 0; i < counters->count; i++)
		values[i] = read_counter(counters, i);
}

/* A hypervisor may accept an event and never count it. */
bool counter_is_dead(const struct counters *counters, size_t index)
{
	double value = read_counter(counters, index);

	return isnan(value) || (!value && counters->events[index].type != PERF_TYPE_SOFTWARE);
}
