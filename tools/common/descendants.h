/* SPDX-License-Identifier: MIT */
/* Signals for everything that a process has started, whatever its process group or session. */
#ifndef SLUICE_TOOLS_DESCENDANTS_H
#define SLUICE_TOOLS_DESCENDANTS_H

#include <sys/types.h>

/*
 * Sends @signal to the caller's descendants, except the process @skip and the members of the
 * process group @skip_group; either may be 0. Returns how many running processes got it, which is
 * none if /proc cannot be read.
 */
unsigned int signal_descendants(int signal, pid_t skip, pid_t skip_group);

#endif
