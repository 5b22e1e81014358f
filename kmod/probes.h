/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Kbuild compiles this once for each PROBE_X, and defines HAVE_X for compat.h if that succeeds.
 * Distributions carry changes back to older kernels, so a version number would not tell.
 */
#include <linux/cpumask.h>
#include <linux/hrtimer.h>
#include <linux/workqueue.h>

void probe(void);

void probe(void)
{
#ifdef PROBE_CPUMASK_ASSIGN_CPU
	(void)cpumask_assign_cpu;
#endif
#ifdef PROBE_HRTIMER_SETUP
	(void)hrtimer_setup;
#endif
#ifdef PROBE_SYSTEM_DFL_WQ
	(void)system_dfl_wq;
#endif
#ifdef PROBE_WQ_PERCPU
	(void)WQ_PERCPU;
#endif
}
