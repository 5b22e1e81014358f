// SPDX-License-Identifier: MIT
#include "counters.h"

#include <errno.h>
#include <glib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/command.h"

#define READ_MISSES(cache)                                                \
	(PERF_COUNT_HW_CACHE_##cache | PERF_COUNT_HW_CACHE_OP_READ << 8 | \
	 PERF_COUNT_HW_CACHE_RESULT_MISS << 16)

/* The periods are prime, so that they keep in step with no loop. */
#define RARE 2003
#define COMMON 20011
#define CONSTANT 1000003

static const struct counter counters[] = {
	{ "cache-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES, RARE },
	{ "cache-references", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES, COMMON },
	{ "instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, CONSTANT },
	{ "cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, CONSTANT },
	{ "branch-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES, COMMON },
	{ "L1-dcache-load-misses", PERF_TYPE_HW_CACHE, READ_MISSES(L1D), COMMON },
	{ "L1-icache-load-misses", PERF_TYPE_HW_CACHE, READ_MISSES(L1I), COMMON },
	{ "LLC-load-misses", PERF_TYPE_HW_CACHE, READ_MISSES(LL), RARE },
	{ "dTLB-load-misses", PERF_TYPE_HW_CACHE, READ_MISSES(DTLB), RARE },
	{ "page-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, 1 },
	{ "minor-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN, 1 },
	{ "major-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ, 1 },
	{ "cpu-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, CONSTANT },
};

struct counter counter_parse(const char *name)
{
	g_autoptr(GString) known = g_string_new(NULL);
	guint64 raw;

	for (size_t i = 0; i < ARRAY_SIZE(counters); i++) {
		if (!g_ascii_strcasecmp(name, counters[i].name))
			return counters[i];
		g_string_append_printf(known, "%s, ", counters[i].name);
	}
	if (*name == 'r' && g_ascii_string_to_unsigned(name + 1, 16, 0, UINT64_MAX, &raw, NULL))
		return (struct counter){ g_intern_string(name), PERF_TYPE_RAW, raw, COMMON };
	die(EXIT_USAGE, "no event is called '%s'; there are %sand rNNNN for a raw code", name,
	    known->str);
}

/* Pinned: a counter that took turns with others would give an estimate, not a count. */
struct perf_event_attr counter_attr(const struct counter *counter)
{
	return (struct perf_event_attr){
		.size = sizeof(struct perf_event_attr),
		.type = counter->type,
		.config = counter->config,
		.pinned = true,
	};
}

/* A CPU with no such file is only a slot for one to be added. */
static void complain_of_offline(const struct counter *counter, unsigned int cpu)
{
	g_autofree char *path = g_strdup_printf("/sys/devices/system/cpu/cpu%u/online", cpu);

	if (!access(path, F_OK))
		complain("CPU %u is offline, so %s will not be counted on it; to include it, first "
			 "run `echo 1 >%s`",
			 cpu, counter->name, path);
}

int counter_open(const struct counter *counter, struct perf_event_attr *attr, unsigned int cpu,
		 int status)
{
	int fd = syscall(SYS_perf_event_open, attr, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);

	if (fd >= 0)
		return fd;
	switch (errno) {
	case ENODEV:
		complain_of_offline(counter, cpu);
		return -1;
	case ENOENT:
	case EOPNOTSUPP:
	case EINVAL:
		die(status,
		    "this machine has no counter for %s (a virtual machine often has no PMU at all). "
		    "What works without one: the event page-faults, as in `sluice trace misses "
		    "--event page-faults`; and `sluice cache sim`, which simulates a cache",
		    counter->name);
	case EACCES:
	case EPERM:
		die(status, "counting %s needs CAP_PERFMON: run this with sudo", counter->name);
	default:
		die_errno(status, errno, "cannot count %s on CPU %u", counter->name, cpu);
	}
}
