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
	int fd;

	attr.inherit = true;
	attr.exclude_hv = true;
	fd = counter_open(&attr, 0, -1);
	if (fd == -EACCES) {
		attr.exclude_kernel = true;
		fd = counter_open(&attr, 0, -1);
		counters->user_only |= fd >= 0;
	}
	if (fd < 0)
		return fd;
	counters->events[counters->count] = event;
	counters->fds[counters->count++] = fd;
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
	while (counters->count)
		close(counters->fds[--counters->count]);
}

static double read_counter(int fd)
{
	uint64_t value;

	return read(fd, &value, sizeof(value)) == sizeof(value) ? (double)value : NAN;
}

void counters_read(const struct counters *counters, double *values)
{
	for (size_t i = 0; i < counters->count; i++)
		values[i] = read_counter(counters->fds[i]);
}

/* A hypervisor may accept an event and never count it. */
bool counter_is_dead(const struct counters *counters, size_t index)
{
	double value = read_counter(counters->fds[index]);

	return isnan(value) || (!value && counters->events[index].type != PERF_TYPE_SOFTWARE);
}
