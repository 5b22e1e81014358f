/* SPDX-License-Identifier: MIT */
/* What the command uses of a glibc newer than 2.28. */
#ifndef SLUICE_TOOLS_COMPAT_H
#define SLUICE_TOOLS_COMPAT_H

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#if !__GLIBC_PREREQ(2, 32)
extern const char *const sys_sigabbrev[NSIG];

#define sigabbrev_np(signal) ((signal) < NSIG ? sys_sigabbrev[signal] : NULL)
#define strerrordesc_np strerror
#endif

#if !__GLIBC_PREREQ(2, 34)
/* The kernel's table of descriptors is only as large as has been needed, and the limit may be huge. */
static inline void closefrom(int first)
{
	FILE *status = fopen("/proc/self/status", "re");
	long end = sysconf(_SC_OPEN_MAX);
	char line[256];

	while (status && fgets(line, sizeof(line), status))
		sscanf(line, "FDSize: %ld", &end);
	if (status)
		fclose(status);
	while (first < end)
		close(first++);
}
#endif

#endif
