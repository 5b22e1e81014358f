/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef SLUICE_CHAN_INTERNAL_H
#define SLUICE_CHAN_INTERNAL_H

#include <linux/fs.h>
#include <linux/kref.h>
#include <linux/ktime.h>
#include <linux/mm.h>
#include <linux/mutex.h>
#include <linux/poll.h>
#include <linux/prefetch.h>
#include <linux/uio.h>
#include <linux/wait.h>
#include <linux/xarray.h>

#include "shared/ring.h"
#include "wait.h"

/* The kernel cannot die half way through a message, so all its callers share one number. */
#define KERNEL_NUMBER 0

/**
 * struct sluice_chan - the module's side of a channel
 * @ring: the geometry, and the header's address
 * @waiters: who sleeps on each side's eventcount
 * @watchdog: makes up for wake-ups that a stopped process owes
 * @trimmer: gives back the memory of idle buffers
 * @memfd: the shared memory
 * @memcg: the creator's, which pays for the pages that the module's workers touch; may be NULL
 * @pages: by index in @memfd, those pages with state words that have been used; pinned
 * @participants: by number, each struct participant that is mapped or not yet repaired
 * @repairs: how many of @participants await repair
 * @ref: held by each file and participant, and by the name
 * @name: empty if it never had one
 *
 * No lock guards the ring: see shared/ring.h. The xarrays have their own, and the rest is constant.
 */
struct sluice_chan {
	struct sluice_ring ring;
	struct sluice_chan_waiters waiters[2];
	struct delayed_work watchdog;
	struct delayed_work trimmer;
	struct file *memfd;
	struct mem_cgroup *memcg;
	struct xarray pages;
	struct xarray participants;
	atomic_t repairs;
	struct kref ref;
	char name[SLUICE_NAME_SIZE];
};

/**
 * struct sluice_chan_file - a channel as one open file sees it
 * @chan: held
 * @taker: what it has been told; its fields change atomically
 * @lock: guards @subscription, and changes of @subscriber
 * @subscriber: its place in a broadcast, or NULL; pinned for as long as @chan lives
 * @subscription: the subscriber's word
 */
struct sluice_chan_file {
	struct sluice_chan *chan;
	struct sluice_taker taker;
	struct mutex lock;
	struct sluice_subscriber *subscriber;
	u64 subscription;
};

static inline struct sluice_chan *sluice_file_chan(const struct file *file)
{
	return ((struct sluice_chan_file *)file->private_data)->chan;
}

/* Whether a request's text ends within its field, and all the bytes after it are zero. */
static inline bool sluice_text_valid(const char *text, size_t size)
{
	size_t length = strnlen(text, size);

	return length < size && !memchr_inv(text + length, 0, size - length);
}

/* memory.c */
struct sluice_chan *sluice_chan_new(const struct sluice_ioc_create *request);
void sluice_chan_unref(struct sluice_chan *chan);
void *sluice_chan_pin(struct sluice_chan *chan, u64 offset);
void sluice_chan_punch(struct sluice_chan *chan, u64 offset, u64 size);
void sluice_chan_used_buffer(struct sluice_chan *chan);
int sluice_chan_copy(struct sluice_chan *chan, const struct sluice_claim *claim, size_t size,
		     struct iov_iter *iter);

/* participant.c */
int sluice_participant_init(void);
void sluice_participant_exit(void);
int sluice_participant_mmap(struct file *file, struct vm_area_struct *vma);
int sluice_chan_settle(struct sluice_chan *chan);

/* io.c */
ssize_t sluice_chan_write(struct sluice_chan *chan, struct iov_iter *from, ktime_t deadline);
ssize_t sluice_chan_read(struct sluice_chan_file *reader, struct iov_iter *to,
			 enum sluice_transfer op, ktime_t deadline);

/* file.c */
extern const struct file_operations sluice_chan_fops;
bool sluice_chan_may_map(const struct file *file);
struct file *sluice_chan_new_file(struct sluice_chan *chan, int access);
int sluice_chan_file_subscribe(struct sluice_chan_file *reader, bool lags);

/* name.c */
int sluice_name_init(void);
void sluice_name_exit(void);
int sluice_name_add(struct sluice_chan *chan, umode_t mode);
int sluice_name_remove(const char *name);
struct sluice_chan *sluice_name_get(unsigned int minor);

/* The ring's hooks. */

static inline struct sluice_chan *sluice_chan_of(struct sluice_ring *ring)
{
	return container_of(ring, struct sluice_chan, ring);
}

static inline void *sluice_ring_at(struct sluice_ring *ring, __u32 part, __u64 offset)
{
	return sluice_chan_pin(sluice_chan_of(ring), ring->part_offset[part] + offset);
}

/* The module gets each page when it needs it, and can fail then. */
static inline int sluice_ring_populate(struct sluice_ring *ring, __u32 part, __u64 offset,
				       __u64 size)
{
	return 0;
}

static inline void sluice_ring_punch(struct sluice_ring *ring, __u32 part, __u64 offset, __u64 size)
{
	sluice_chan_punch(sluice_chan_of(ring), ring->part_offset[part] + offset, size);
}

static inline void sluice_ring_notify_one(struct sluice_ring *ring, enum sluice_side side)
{
	sluice_chan_notify_one(sluice_chan_of(ring), side);
}

static inline void sluice_ring_notify_all(struct sluice_ring *ring, enum sluice_side side)
{
	sluice_chan_notify_all(sluice_chan_of(ring), side);
}

/* The module only ever fails a call. Its client sleeps on a futex, and looks at the next tick. */
static inline void sluice_ring_notify_client(struct sluice_ring *ring,
					     struct sluice_call_entry *call)
{
}

static inline void sluice_ring_relax(void)
{
	cpu_relax();
}

static inline void sluice_ring_prefetch_to_write(const void *line)
{
	prefetchw(line);
}

static inline __u32 sluice_ring_self(const struct sluice_ring *ring)
{
	return KERNEL_NUMBER;
}

#endif
