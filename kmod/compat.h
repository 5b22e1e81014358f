/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Every difference between the kernels that the module supports, from 6.1 on. Kbuild puts this
 * before each source file, and finds each HAVE_X by compiling probes.h. A macro needs no probe.
 */
#ifndef SLUICE_COMPAT_H
#define SLUICE_COMPAT_H

#include <linux/fcntl.h>
#include <linux/hrtimer.h>
#include <linux/mm.h>
#include <linux/mutex.h>
#include <linux/shmem_fs.h>
#include <linux/slab.h>
#include <linux/uio.h>
#include <linux/workqueue.h>

/* Cleaning up at the end of a scope. */

#ifndef guard
static inline struct mutex *guard_mutex(struct mutex *mutex)
{
	mutex_lock(mutex);
	return mutex;
}

static inline void __free_mutex(struct mutex **mutex)
{
	mutex_unlock(*mutex);
}

#define __free(name) __attribute__((cleanup(__free_##name)))
#define guard(type) struct type *guarded __maybe_unused __free(type) = guard_##type
#endif

#ifndef HAVE_FREE_KVFREE
static inline void __free_kvfree(void *pointer)
{
	kvfree(*(void **)pointer);
}
#endif

/* Timers and workqueues. */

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

/* Memory. */

#ifndef F_SEAL_EXEC
#define F_SEAL_EXEC 0
#endif

#ifndef ITER_DEST
#define ITER_DEST READ
#define ITER_SOURCE WRITE
#endif

#ifndef HAVE_VM_FLAGS_SET
#define vm_flags_set(vma, flags) ((vma)->vm_flags |= (flags))
#endif

#ifndef HAVE_SHMEM_READ_FOLIO
static inline struct folio *shmem_read_folio(struct address_space *mapping, pgoff_t index)
{
	struct page *page = shmem_read_mapping_page(mapping, index);

	return IS_ERR(page) ? ERR_CAST(page) : page_folio(page);
}
#endif

#ifndef HAVE_MEMFD_PIN_FOLIOS
/* For one folio. A reference keeps it in place too, but does not move it out of ZONE_MOVABLE. */
static inline long memfd_pin_folios(struct file *memfd, loff_t start, loff_t end,
				    struct folio **folios, unsigned int max_folios, pgoff_t *offset)
{
	*folios = shmem_read_folio(memfd->f_mapping, start >> PAGE_SHIFT);
	return PTR_ERR_OR_ZERO(*folios) ?: 1;
}

#define unpin_folio folio_put
#endif

/* Devices. */

#ifdef HAVE_CONST_CLASS
#define __class_const const
#else
#define __class_const
#endif

#ifdef HAVE_CONST_DEVNODE
#define __devnode_const const
#else
#define __devnode_const
#endif

/* io_uring. */

#ifdef HAVE_IO_URING_CMD_H
#include <linux/io_uring/cmd.h>
#else
#include <linux/io_uring.h>
#endif

static inline const void *sluice_uring_payload(const struct io_uring_cmd *cmd)
{
#ifdef HAVE_IO_URING_CMD_PAYLOAD
	return cmd->cmd;
#else
	return cmd->sqe->cmd;
#endif
}

/*
 * What ->uring_cmd() returns for a @result above 0. Older kernels take that for a failure, and in
 * one of their threads never complete the request, so there it is completed by hand.
 */
static inline int sluice_uring_count(struct io_uring_cmd *cmd, int result, unsigned int issue_flags)
{
#if defined(HAVE_IO_URING_CMD_DONE_4)
	io_uring_cmd_done(cmd, result, 0, issue_flags);
	return -EIOCBQUEUED;
#elif !defined(HAVE_IO_URING_CMD_H)
	io_uring_cmd_done(cmd, result, 0);
	return -EIOCBQUEUED;
#else
	return result;
#endif
}

/* Vector registers. A file that is compiled to use them must not be able to turn them on. */

#ifndef SLUICE_FPU_UNIT
#if defined(HAVE_FPU_H)
#include <linux/fpu.h>
#elif defined(CONFIG_X86)
#include <asm/fpu/api.h>
#define kernel_fpu_available() true
#else
#include <asm/neon.h>
#define kernel_fpu_available cpu_has_neon
#define kernel_fpu_begin kernel_neon_begin
#define kernel_fpu_end kernel_neon_end
#endif
#endif

#endif
