// SPDX-License-Identifier: GPL-2.0-only
/*
 * A channel's memory: a memfd that its creator made, which the module reaches a page at a time.
 *
 * Pages with state words are pinned when first used, so that what has been claimed can always be
 * given up. Those of areas and buffers are looked up for each copy, and can be swapped or trimmed.
 */
#include <linux/falloc.h>
#include <linux/file.h>
#include <linux/memcontrol.h>
#include <linux/pagemap.h>
#include <linux/sched/mm.h>
#include <linux/shmem_fs.h>
#include <linux/slab.h>

#include "internal.h"

/* With the cursors of one level, which is all that the module's rings have. */
static_assert(offsetof(struct sluice_ring_header, cursors[1]) <= PAGE_SIZE);

/* A page that fallocate() made is not cleared until it is first read, and a pin does not read. */
static struct folio *pin_cleared(struct file *memfd, pgoff_t index)
{
	struct folio *folio = shmem_read_folio(memfd->f_mapping, index);
	loff_t start = (loff_t)index << PAGE_SHIFT;
	pgoff_t offset;

	if (IS_ERR(folio))
		return NULL;
	folio_put(folio);
	if (memfd_pin_folios(memfd, start, start, &folio, 1, &offset) != 1)
		return NULL;
	if (folio_test_uptodate(folio))
		return folio;
	unpin_folio(folio);
	return NULL;
}

static struct page *pin_page(struct sluice_chan *chan, pgoff_t index)
{
	struct page *page = xa_load(&chan->pages, index), *first;
	struct folio *folio;

	if (likely(page))
		return page;
	folio = pin_cleared(chan->memfd, index);
	if (!folio)
		return NULL;
	page = folio_file_page(folio, index);
	first = xa_cmpxchg(&chan->pages, index, NULL, page, GFP_KERNEL_ACCOUNT);
	if (!first)
		return page;
	unpin_folio(folio);
	return xa_is_err(first) ? NULL : first;
}

void *sluice_chan_pin(struct sluice_chan *chan, u64 offset)
{
	struct page *page = pin_page(chan, offset >> PAGE_SHIFT);

	/* Every long loop over the ring comes through here. */
	cond_resched();
	return page ? page_address(page) + offset_in_page(offset) : NULL;
}

/* Only a memfd will do: it holds no other file, so no cycle of references can pass through it. */
static int adopt_memfd(struct sluice_chan *chan, int fd)
{
	unsigned int seals;

	chan->memfd = fget(fd);
	if (!chan->memfd)
		return -EBADF;
	if (!shmem_mapping(chan->memfd->f_mapping) || !sluice_chan_may_map(chan->memfd))
		return -EINVAL;
	seals = READ_ONCE(SHMEM_I(file_inode(chan->memfd))->seals) & ~F_SEAL_EXEC;
	if (seals != (F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) ||
	    i_size_read(file_inode(chan->memfd)) < chan->ring.bytes)
		return -EINVAL;
	chan->ring.header = sluice_chan_pin(chan, 0);
	if (!chan->ring.header)
		return -ENOMEM;
	return READ_ONCE(chan->ring.header->magic) == SLUICE_RING_MAGIC ? 0 : -EPROTONOSUPPORT;
}

void sluice_chan_punch(struct sluice_chan *chan, u64 offset, u64 size)
{
	vfs_fallocate(chan->memfd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, size);
}

void sluice_chan_used_buffer(struct sluice_chan *chan)
{
	if (sluice_ring_wants_trim(&chan->ring) && !delayed_work_pending(&chan->trimmer))
		queue_delayed_work(system_dfl_wq, &chan->trimmer,
				   nsecs_to_jiffies(SLUICE_TRIM_PERIOD_NS));
}

static void trim(struct work_struct *work)
{
	struct sluice_chan *chan = container_of(work, struct sluice_chan, trimmer.work);
	struct mem_cgroup *before = set_active_memcg(chan->memcg);

	if (sluice_ring_trim(&chan->ring, ktime_get_ns()))
		sluice_chan_used_buffer(chan);
	set_active_memcg(before);
}

static void free_chan(struct kref *ref)
{
	struct sluice_chan *chan = container_of(ref, struct sluice_chan, ref);
	unsigned long index;
	struct page *page;

	sluice_chan_wait_destroy(chan);
	cancel_delayed_work_sync(&chan->trimmer);
	xa_for_each(&chan->pages, index, page) {
		unpin_folio(page_folio(page));
		cond_resched();
	}
	xa_destroy(&chan->pages);
	xa_destroy(&chan->participants);
	if (chan->memfd)
		fput(chan->memfd);
	mem_cgroup_put(chan->memcg);
	kfree(chan);
}

void sluice_chan_unref(struct sluice_chan *chan)
{
	kref_put(&chan->ref, free_chan);
}

struct sluice_chan *sluice_chan_new(const struct sluice_ioc_create *request)
{
	struct sluice_chan *chan = kzalloc(sizeof(*chan), GFP_KERNEL_ACCOUNT);
	int err = -EINVAL;

	if (!chan)
		return ERR_PTR(-ENOMEM);
	kref_init(&chan->ref);
	sluice_chan_wait_init(chan);
	xa_init_flags(&chan->pages, XA_FLAGS_ACCOUNT);
	xa_init_flags(&chan->participants, XA_FLAGS_ACCOUNT);
	strscpy(chan->name, request->name, sizeof(chan->name));
	INIT_DELAYED_WORK(&chan->trimmer, trim);
	chan->memcg = get_mem_cgroup_from_mm(current->mm);

	if (!sluice_shape_huge(&request->shape) &&
	    !sluice_ring_lay_out(&chan->ring, &request->shape, SLUICE_RING_PARTICIPANTS))
		err = adopt_memfd(chan, request->memfd);
	if (!err)
		return chan;
	sluice_chan_unref(chan);
	return ERR_PTR(err);
}

static int copy_part(void *ring, size_t size, struct iov_iter *iter)
{
	size_t copied = iov_iter_rw(iter) == ITER_DEST ? copy_to_iter(ring, size, iter) :
							 copy_from_iter(ring, size, iter);

	return copied == size ? 0 : -EFAULT;
}

/* A folio that is in memory already is had without its lock. */
static struct folio *get_folio(struct address_space *mapping, pgoff_t index)
{
	struct folio *folio = filemap_get_folio(mapping, index);

	if (!IS_ERR_OR_NULL(folio)) {
		if (folio_test_uptodate(folio))
			return folio;
		folio_put(folio);
	}
	return shmem_read_folio(mapping, index);
}

static int copy_paged(struct sluice_chan *chan, u64 offset, size_t size, struct iov_iter *iter)
{
	int err = 0;

	while (size && !err) {
		struct folio *folio = get_folio(chan->memfd->f_mapping, offset >> PAGE_SHIFT);
		size_t part = min_t(size_t, size, PAGE_SIZE - offset_in_page(offset));

		if (IS_ERR(folio))
			return PTR_ERR(folio);
		err = copy_part(folio_address(folio) + offset_in_folio(folio, offset), part, iter);
		if (iov_iter_rw(iter) == ITER_SOURCE && !folio_test_dirty(folio)) {
			folio_lock(folio);
			folio_mark_dirty(folio);
			folio_unlock(folio);
		}
		folio_put(folio);
		offset += part;
		size -= part;
		cond_resched();
	}
	return err;
}

/* Copies the first @size bytes of @claim's message, in @iter's direction; or none, on failure. */
int sluice_chan_copy(struct sluice_chan *chan, const struct sluice_claim *claim, size_t size,
		     struct iov_iter *iter)
{
	size_t before = iov_iter_count(iter);
	u32 part;
	u64 offset = sluice_payload_offset(&chan->ring, claim, &part);
	int err;

	if (claim->buffer || claim->in_area)
		err = copy_paged(chan, chan->ring.part_offset[part] + offset, size, iter);
	else
		err = copy_part(claim->slot->data + claim->start, size, iter);
	if (err)
		iov_iter_revert(iter, before - iov_iter_count(iter));
	return err;
}
