/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Kbuild compiles this once for each PROBE_X, and defines HAVE_X for compat.h if that succeeds.
 * Distributions carry changes back to older kernels, so a version number would not tell.
 */
#include <linux/cpumask.h>
#include <linux/hrtimer.h>
#include <linux/io_uring/cmd.h>
#include <linux/workqueue.h>

void probe(struct io_uring_cmd *cmd);

void probe(struct io_uring_cmd *cmd)
{
#ifdef PROBE_CPUMASK_ASSIGN_CPU
	(void)cpumask_assign_cpu;
#endif
#ifdef PROBE_HRTIMER_SETUP
	(void)hrtimer_setup;
#endif
#ifdef PROBE_WQ_PERCPU
	(void)WQ_PERCPU;
#endif
#ifdef PROBE_URING_DONE_RES2
	io_uring_cmd_done(cmd, 0, 0, 0);
#endif
#ifdef PROBE_URING_CMD_FROM_TW
	(void)io_uring_cmd_from_tw;
#endif
}
