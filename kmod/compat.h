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

#ifndef HAVE_SYSTEM_DFL_WQ
#define system_dfl_wq system_unbound_wq
#endif

#ifndef HAVE_WQ_PERCPU
#define WQ_PERCPU 0
#endif

#endif
