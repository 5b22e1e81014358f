/* SPDX-License-Identifier: MIT */
/* The supervisor's way to start a process: no shell, and at the speed of vfork. */
#ifndef SLUICE_TOOLS_SPAWN_H
#define SLUICE_TOOLS_SPAWN_H

#include "supervisor.h"

/*
 * Settles the signals that children start with: the defaults or, if there is a @mask, that and the
 * signals that are ignored now. @ignore_children adds SIGCHLD to those.
 */
void spawn_init(const sigset_t *mask, bool ignore_children);

/*
 * Returns the child's pid, or a negative errno. Unless @group is NULL, the child starts a process
 * group, and stores its number there before it executes the command.
 */
pid_t spawn(const struct run_spec *spec, pid_t *group);

#endif
