/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Kbuild compiles this once for each PROBE_X, and defines HAVE_X for compat.h if that succeeds.
 * Distributions carry changes back to older kernels, so a version number would not tell.
 */

#ifdef PROBE_CONST_CLASS
#include <linux/device.h>
int class_register(const struct class *class);
#endif

#ifdef PROBE_CONST_DEVNODE
#include <linux/device.h>
char *devnode(const struct device *device, umode_t *mode, kuid_t *uid, kgid_t *gid);
static_assert(__same_type(((struct device_type *)0)->devnode, &devnode));
#endif

#ifdef PROBE_FPU_H
#include <linux/fpu.h>
#endif

#ifdef PROBE_FREE_KVFREE
#include <linux/slab.h>
typeof(__free_kvfree) *probe;
#endif

#ifdef PROBE_HRTIMER_SETUP
#include <linux/hrtimer.h>
typeof(hrtimer_setup) *probe;
#endif

#ifdef PROBE_IO_URING_CMD_DONE_4
#if __has_include(<linux/io_uring/cmd.h>)
#include <linux/io_uring/cmd.h>
#else
#include <linux/io_uring.h>
#endif
typeof(io_uring_cmd_done(NULL, 0, 0, 0)) *probe;
#endif

#ifdef PROBE_IO_URING_CMD_H
#include <linux/io_uring/cmd.h>
#endif

#ifdef PROBE_IO_URING_CMD_PAYLOAD
#include <linux/io_uring.h>
typeof(((struct io_uring_cmd *)0)->cmd) probe;
#endif

#ifdef PROBE_MEMFD_PIN_FOLIOS
#include <linux/mm.h>
typeof(memfd_pin_folios) *probe;
#endif

#ifdef PROBE_SHMEM_READ_FOLIO
#include <linux/shmem_fs.h>
typeof(shmem_read_folio) *probe;
#endif

#ifdef PROBE_SYSTEM_DFL_WQ
#include <linux/workqueue.h>
typeof(system_dfl_wq) probe;
#endif

#ifdef PROBE_VM_FLAGS_SET
#include <linux/mm.h>
typeof(vm_flags_set) *probe;
#endif

#ifdef PROBE_WQ_PERCPU
#include <linux/workqueue.h>
typeof(WQ_PERCPU) probe;
#endif
