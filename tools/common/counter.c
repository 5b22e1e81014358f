// SPDX-License-Identifier: MIT
#include <errno.h>
#include <glib.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "command.h"
#include "counter.h"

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
	{ "context-switches", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES, 1 },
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

int counter_open(struct perf_event_attr *attr, pid_t pid, int cpu)
{
	int fd;

	/* A switch happens in the kernel, so counting the user's would give a false zero. */
	if (attr->exclude_kernel && attr->type == PERF_TYPE_SOFTWARE &&
	    attr->config == PERF_COUNT_SW_CONTEXT_SWITCHES)
		return -EACCES;
	fd = syscall(SYS_perf_event_open, attr, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

const char *counter_trouble(int error)
{
	switch (-error) {
	case EACCES:
	case EPERM:
		return "that needs CAP_PERFMON: use sudo, or lower the sysctl kernel.perf_event_paranoid";
	case ENOENT:
	case ENODEV:
	case EOPNOTSUPP:
	case EINVAL:
		return "no PMU here offers that, as in most VMs: use the event page-faults, or `sluice cache sim`";
	case ENOSYS:
		return "the kernel has no perf events: boot one with CONFIG_PERF_EVENTS, as Debian's has";
	default:
		return strerror(-error);
	}
}
