// SPDX-License-Identifier: GPL-2.0-only
/*
 * A channel's memory: a memfd that its creator made, which the module reaches a page at a time.
 *
 * Pages with state words are pinned when first used, so that a slot once claimed can always be
 * given up. Those of the bulk area are looked up for each copy, and can be swapped.
 */
#include <linux/file.h>
#include <linux/memfd.h>
#include <linux/pagemap.h>
#include <linux/shmem_fs.h>
#include <linux/slab.h>
#include <linux/uaccess.h>
#include <linux/vmalloc.h>

#include "internal.h"

#define HEADER_PAGES PFN_UP(struct_size_t(struct sluice_ring_header, seats, SLUICE_SEATS))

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

struct page *sluice_chan_pin(struct sluice_chan *chan, pgoff_t index)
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

static int map_header(struct sluice_chan *chan)
{
	struct page *pages[HEADER_PAGES];

	for (int i = 0; i < HEADER_PAGES; i++) {
		pages[i] = sluice_chan_pin(chan, i);
		if (!pages[i])
			return -ENOMEM;
	}
	chan->ring.header = vmap(pages, HEADER_PAGES, VM_MAP, PAGE_KERNEL);
	return chan->ring.header ? 0 : -ENOMEM;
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
	return map_header(chan);
}

static void free_chan(struct kref *ref)
{
	struct sluice_chan *chan = container_of(ref, struct sluice_chan, ref);
	unsigned long index;
	struct page *page;

	sluice_chan_wait_destroy(chan);
	vunmap(chan->ring.header);
	xa_for_each(&chan->pages, index, page) {
		unpin_folio(page_folio(page));
		cond_resched();
	}
	xa_destroy(&chan->pages);
	xa_destroy(&chan->seats);
	if (chan->memfd)
		fput(chan->memfd);
	kfree(chan);
}

void sluice_chan_put(struct sluice_chan *chan)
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
	xa_init_flags(&chan->seats, XA_FLAGS_ACCOUNT);
	strscpy(chan->name, request->name);

	if (sluice_ring_lay_out(&chan->ring, &request->shape, SLUICE_SEATS))
		err = adopt_memfd(chan, request->memfd);
	if (!err)
		return chan;
	sluice_chan_put(chan);
	return ERR_PTR(err);
}

/* A writer holds a slot meanwhile, so it must not wait for a fault, which its owner could stall. */
static int copy_part(void *ring, size_t size, struct iov_iter *iter)
{
	size_t copied;

	if (iov_iter_rw(iter) == ITER_DEST) {
		copied = copy_to_iter(ring, size, iter);
	} else {
		pagefault_disable();
		copied = copy_from_iter(ring, size, iter);
		pagefault_enable();
	}
	return copied == size ? 0 : -EFAULT;
}

/* A folio that is in memory already is had without its lock. */
static struct folio *get_bulk_folio(struct address_space *mapping, pgoff_t index)
{
	struct folio *folio = filemap_get_folio(mapping, index);

	if (!IS_ERR(folio)) {
		if (folio_test_uptodate(folio))
			return folio;
		folio_put(folio);
	}
	return shmem_read_folio(mapping, index);
}

static int copy_bulk(struct sluice_chan *chan, u64 offset, size_t size, struct iov_iter *iter)
{
	int err = 0;

	while (size && !err) {
		struct folio *folio = get_bulk_folio(chan->memfd->f_mapping, offset >> PAGE_SHIFT);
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
	int err;

	if (claim->bulk)
		err = copy_bulk(chan, sluice_bulk_offset(&chan->ring, claim->index) + claim->start,
				size, iter);
	else
		err = copy_part(claim->slot->data + claim->start, size, iter);
	if (err)
		iov_iter_revert(iter, before - iov_iter_count(iter));
	return err;
}
