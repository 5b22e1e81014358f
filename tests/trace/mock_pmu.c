// SPDX-License-Identifier: MIT
/*
 * Preloaded, it turns hardware events into software ones, so that their paths run on any machine.
 * Cycles are the CPU's clock, and every other event opens and then never happens. It also plays a hybrid
 * CPU: the PMU whose type is $MOCK_PMU_TYPE counts page faults for any event, and CPU
 * $MOCK_PMU_LACKING has no events at all.
 */
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/syscall.h>

static int is_set_to(const char *variable, int value)
{
	const char *text = getenv(variable);

	return text && atoi(text) == value;
}

long syscall(long number, ...)
{
	long (*real)(long number, ...) = dlsym(RTLD_NEXT, "syscall");
	struct perf_event_attr attr;
	va_list list;
	long args[6];

	va_start(list, number);
	for (int i = 0; i < 6; i++)
		args[i] = va_arg(list, long);
	va_end(list);
	if (number == SYS_perf_event_open) {
		attr = *(struct perf_event_attr *)args[0];
		args[0] = (long)&attr;
		if (attr.type != PERF_TYPE_SOFTWARE &&
		    is_set_to("MOCK_PMU_LACKING", (int)args[2])) {
			errno = ENOENT;
			return -1;
		}
		if (is_set_to("MOCK_PMU_TYPE", attr.config >> PERF_PMU_TYPE_SHIFT))
			attr.config = PERF_COUNT_SW_PAGE_FAULTS;
		else if (attr.type == PERF_TYPE_HARDWARE && attr.config == PERF_COUNT_HW_CPU_CYCLES)
			attr.config = PERF_COUNT_SW_CPU_CLOCK;
		else if (attr.type != PERF_TYPE_SOFTWARE)
			attr.config = PERF_COUNT_SW_DUMMY;
		attr.type = PERF_TYPE_SOFTWARE;
	}
	return real(number, args[0], args[1], args[2], args[3], args[4], args[5]);
}
