/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Every difference between the kernels that the module supports, from 6.12 on. Kbuild puts this
 * before each source file, and finds each HAVE_X by compiling probes.h.
 */
#ifndef SLUICE_COMPAT_H
#define SLUICE_COMPAT_H

#include <linux/hrtimer.h>
#include <linux/io_uring/cmd.h>
#include <linux/mm_types.h> /* <linux/memfd.h> may need it first */
#include <linux/workqueue.h>

#ifndef HAVE_CPUMASK_ASSIGN_CPU
#define cpumask_assign_cpu assign_cpu
#endif

#ifndef HAVE_HRTIMER_SETUP
#define hrtimer_setup(timer, callback, clock, mode) \
	do {                                        \
		hrtimer_init(timer, clock, mode);   \
		(timer)->function = (callback);     \
	} while (0)
#endif

#ifndef HAVE_WQ_PERCPU
#define WQ_PERCPU 0
#endif

#ifdef HAVE_URING_DONE_RES2
#define sluice_uring_done(cmd, result, issue_flags) io_uring_cmd_done(cmd, result, 0, issue_flags)
#else
#define sluice_uring_done io_uring_cmd_done
#endif

/* Defines @name, for io_uring_cmd_complete_in_task(), to call @function(cmd, issue_flags). */
#ifndef HAVE_URING_CMD_FROM_TW
#define SLUICE_URING_TASK_WORK(name, function)                               \
	static void name(struct io_uring_cmd *cmd, unsigned int issue_flags) \
	{                                                                    \
		function(cmd, issue_flags);                                  \
	}
#else
#define SLUICE_URING_TASK_WORK(name, function)                                               \
	static void name(struct io_tw_req request, io_tw_token_t token)                      \
	{                                                                                    \
		function(io_uring_cmd_from_tw(request), IO_URING_CMD_TASK_WORK_ISSUE_FLAGS); \
	}
#endif

#endif
