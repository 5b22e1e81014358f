// SPDX-License-Identifier: MIT
#include <errno.h>
#include <glib.h>
#include <time.h>

#include "meter.h"

static struct usage usage;
static enum phase current;
static int64_t wall_mark, cpu_mark;

void meter_enter(enum phase phase)
{
	int64_t wall = sluice_now(), cpu;
	struct timespec time;

	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
	cpu = time.tv_sec * 1000000000LL + time.tv_nsec;
	usage.wall[current] += (wall - wall_mark) / 1e9;
	usage.cpu[current] += (cpu - cpu_mark) / 1e9;
	wall_mark = wall;
	cpu_mark = cpu;
	current = phase;
}

void meter_start(enum phase phase)
{
	meter_enter(phase);
	usage = (struct usage){};
}

void meter_sent(size_t bytes)
{
	usage.sent += bytes;
}

/* Not getrusage(), whose peak survives exec() and so may be that of the program's parent. */
static uint64_t peak_memory(void)
{
	g_autofree char *status = NULL;
	const char *line;

	if (!g_file_get_contents("/proc/self/status", &status, NULL, NULL))
		return 0;
	line = strstr(status, "\nVmHWM:");
	return line ? g_ascii_strtoull(strchr(line, ':') + 1, NULL, 10) * 1024 : 0;
}

struct usage meter_read(void)
{
	meter_enter(current);
	usage.peak_memory = peak_memory();
	return usage;
}

int metered_put(sluice_rchan *chan, const double *values, size_t count)
{
	int error;

	meter_enter(COMMUNICATING);
	do
		error = sluice_rchan_put(chan, values, count * sizeof(*values), SLUICE_FOREVER);
	while (error == -EINTR);
	meter_sent(error ? 0 : count * sizeof(*values));
	meter_enter(COMPUTING);
	return error;
}

int metered_take(sluice_rchan *chan, double *values, size_t count, int64_t timeout)
{
	ssize_t size;

	meter_enter(WAITING);
	do
		size = sluice_rchan_wait(chan, timeout);
	while (size == -EINTR);
	if (size >= 0) {
		meter_enter(COMMUNICATING);
		size = sluice_rchan_take(chan, values, count * sizeof(*values), SLUICE_FOREVER);
	}
	meter_enter(COMPUTING);
	if (size < 0)
		return size;
	return (size_t)size == count * sizeof(*values) ? 0 : -EPROTO;
}
