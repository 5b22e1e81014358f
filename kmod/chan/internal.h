/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef SLUICE_CHAN_INTERNAL_H
#define SLUICE_CHAN_INTERNAL_H

#include <linux/fs.h>
#include <linux/kref.h>
#include <linux/ktime.h>
#include <linux/mm.h>
#include <linux/poll.h>
#include <linux/uio.h>
#include <linux/wait.h>
#include <linux/xarray.h>

#include "shared/ring_life.h"
#include "wait.h"

/* The kernel cannot die half way through a message, so it needs no seat of its own. */
#define KERNEL_SEAT 0

/**
 * struct sluice_chan - the module's side of a channel
 * @ring: the geometry, and the header mapped
 * @waiters: who sleeps on each side's eventcount
 * @watchdog: makes up for wake-ups that a stopped process owes
 * @memfd: the shared memory
 * @pages: by index in @memfd, those pages of the header and slots that have been used; pinned
 * @seats: by number, each struct sluice_seat that is mapped or not yet repaired
 * @repairs: how many of @seats await repair
 * @ref: held by each file and seat, and by the name
 * @name: empty if it never had one
 *
 * No lock guards the ring: see shared/ring.h. The xarrays have their own, and the rest is constant.
 */
struct sluice_chan {
	struct sluice_ring ring;
	struct sluice_chan_waiters waiters[2];
	struct delayed_work watchdog;
	struct file *memfd;
	struct xarray pages;
	struct xarray seats;
	atomic_t repairs;
	struct kref ref;
	char name[SLUICE_NAME_SIZE];
};

/* chan_memory.c */
struct sluice_chan *sluice_chan_new(const struct sluice_ioc_create *request);
void sluice_chan_put(struct sluice_chan *chan);
struct page *sluice_chan_pin(struct sluice_chan *chan, pgoff_t index);
int sluice_chan_copy(struct sluice_chan *chan, const struct sluice_claim *claim, size_t size,
		     struct iov_iter *iter);

/* chan_seat.c */
int sluice_seat_init(void);
void sluice_seat_exit(void);
int sluice_seat_mmap(struct file *file, struct vm_area_struct *vma);
int sluice_seat_settle(struct sluice_chan *chan);

/* chan_io.c */
ssize_t sluice_chan_write(struct sluice_chan *chan, struct iov_iter *from, ktime_t deadline);
ssize_t sluice_chan_read(struct sluice_chan *chan, struct iov_iter *to, enum sluice_transfer op,
			 ktime_t deadline);

/* chan_file.c */
extern const struct file_operations sluice_chan_fops;
bool sluice_chan_may_map(const struct file *file);
struct file *sluice_chan_file(struct sluice_chan *chan);

/* chan_name.c */
int sluice_name_init(void);
void sluice_name_exit(void);
int sluice_name_add(struct sluice_chan *chan, umode_t mode);
int sluice_name_remove(const char *name);
struct sluice_chan *sluice_name_get(unsigned int minor);

static inline struct sluice_slot *sluice_ring_slot(struct sluice_ring *ring, __u32 index)
{
	u64 offset = sluice_slot_offset(ring, index);
	struct page *page = sluice_chan_pin(container_of(ring, struct sluice_chan, ring),
					    offset >> PAGE_SHIFT);

	/* Every long loop over the ring comes through here. */
	if (index % 256 == 255)
		cond_resched();
	return page ? page_address(page) + offset_in_page(offset) : NULL;
}

static inline void sluice_ring_notify(struct sluice_ring *ring, enum sluice_side side)
{
	sluice_chan_notify_one(container_of(ring, struct sluice_chan, ring), side);
}

static inline void sluice_ring_notify_all(struct sluice_ring *ring, enum sluice_side side)
{
	sluice_chan_notify_all(container_of(ring, struct sluice_chan, ring), side);
}

#endif
