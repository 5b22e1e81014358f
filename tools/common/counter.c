// SPDX-License-Identifier: MIT
#include <errno.h>
#include <glib.h>
#include <glob.h>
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

#define PMUS "/sys/bus/event_source/devices"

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

const struct counter no_counter = { "dummy", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY, 0 };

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

static long read_number(const char *path)
{
	g_autofree char *text = NULL;

	return g_file_get_contents(path, &text, NULL, NULL) ? strtol(text, NULL, 10) : 0;
}

/* The types of the PMUs that serve only some CPUs. Arm's list their CPUs even when there is one. */
static size_t find_core_pmus(uint32_t types[MAX_CORE_KINDS])
{
	glob_t found = {};
	size_t count;

	glob(PMUS "/*/cpus", 0, NULL, &found);
	for (count = 0; count < MIN(found.gl_pathc, MAX_CORE_KINDS); count++) {
		g_autofree char *folder = g_path_get_dirname(found.gl_pathv[count]);
		g_autofree char *path = g_build_filename(folder, "type", NULL);

		types[count] = read_number(path);
	}
	globfree(&found);
	return count;
}

int counter_open_each_kind(struct perf_event_attr *attr, pid_t pid, int fds[MAX_CORE_KINDS],
			   bool *partial)
{
	uint32_t types[MAX_CORE_KINDS];
	size_t kinds = attr->type == PERF_TYPE_SOFTWARE ? 0 : find_core_pmus(types);
	int count = 0, fd = 0;

	for (size_t i = 0; kinds > 1 && i < kinds; i++) {
		struct perf_event_attr own = *attr;

		if (attr->type == PERF_TYPE_RAW)
			own.type = types[i];
		else
			own.config |= (uint64_t)types[i] << PERF_PMU_TYPE_SHIFT;
		fd = counter_open(&own, pid, -1);
		if (fd >= 0)
			fds[count++] = fd;
	}
	/* Before Linux 6.6, Arm's drivers cannot be chosen in this way. */
	if (!count) {
		fd = fds[0] = counter_open(attr, pid, -1);
		count = fd >= 0;
	}
	*partial = (size_t)count < kinds;
	return count ?: fd;
}

bool counter_is_lacking(int error)
{
	return error == -ENOENT || error == -ENODEV || error == -EOPNOTSUPP || error == -EINVAL;
}

const char *counter_meaning(const struct counter *counter)
{
	if (counter->type != PERF_TYPE_HARDWARE || counter->config != PERF_COUNT_HW_CACHE_MISSES)
		return NULL;
#ifdef __x86_64__
	if (__builtin_cpu_is("intel"))
		return "On this CPU, cache-misses are misses of the last-level cache.";
	if (__builtin_cpu_is("amd"))
		return "On this CPU, cache-misses are misses of the L2 cache.";
#elif defined(__aarch64__)
	return "On this CPU, cache-misses are refills of the L1 data cache.";
#endif
	return NULL;
}

const char *counter_trouble(int error)
{
	uint32_t types[MAX_CORE_KINDS];
	bool denied = error == -EACCES || error == -EPERM;

	/* Debian and Ubuntu add these levels, at which CAP_PERFMON is not enough. */
	if (denied && read_number("/proc/sys/kernel/perf_event_paranoid") > 2)
		return "kernel.perf_event_paranoid is above 2, where even CAP_PERFMON is refused: "
		       "use sudo, or run `sudo sysctl kernel.perf_event_paranoid=2`";
	if (denied)
		return "that needs CAP_PERFMON: use sudo, or lower the sysctl kernel.perf_event_paranoid";
	if (counter_is_lacking(error) && (find_core_pmus(types) || !access(PMUS "/cpu", F_OK)))
		return "no PMU here offers that event, though there is one: `perf list` names those that it has";
	if (counter_is_lacking(error))
		return "no PMU here offers that, as in most VMs: use the event page-faults, or `sluice cache sim`";
	if (error == -ENOSYS)
		return "the kernel has no perf events: boot one with CONFIG_PERF_EVENTS, as Debian's has";
	return strerror(-error);
}
