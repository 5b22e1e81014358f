// SPDX-License-Identifier: GPL-2.0-only
/*
 * The memory that kernel tasks work on. It is pinned and mapped once, so a task never faults, and
 * its number means something only on the descriptor that added it.
 */
#include <linux/mm.h>
#include <linux/vmalloc.h>

#include "account.h"
#include "buffer.h"
#include "client.h"
#include "queue.h"

#define PIN_BATCH 4096

static int pin_pages(struct sluice_buffer *buffer, unsigned long start)
{
	size_t pinned = 0;

	while (pinned < buffer->nr_pages) {
		int got = pin_user_pages_fast(start + pinned * PAGE_SIZE,
					      min_t(size_t, buffer->nr_pages - pinned, PIN_BATCH),
					      FOLL_WRITE | FOLL_LONGTERM, buffer->pages + pinned);

		if (got <= 0) {
			unpin_user_pages(buffer->pages, pinned);
			return got ?: -EFAULT;
		}
		pinned += got;
		cond_resched();
	}
	return 0;
}

static int map_pages(struct sluice_buffer *buffer, unsigned long address)
{
	int err = pin_pages(buffer, address & PAGE_MASK);

	if (err)
		return err;
	buffer->base = vmap(buffer->pages, buffer->nr_pages, VM_MAP, PAGE_KERNEL);
	if (!buffer->base) {
		unpin_user_pages(buffer->pages, buffer->nr_pages);
		return -ENOMEM;
	}
	buffer->base += offset_in_page(address);
	return 0;
}

static struct sluice_buffer *buffer_create(struct sluice_account *account, u64 address, u64 size)
{
	size_t nr_pages = PFN_UP(offset_in_page(address) + size);
	struct sluice_buffer *buffer;
	int err;

	err = sluice_charge_bytes(account, nr_pages * PAGE_SIZE);
	if (err)
		return ERR_PTR(err);
	buffer = sluice_account_alloc(account, struct_size(buffer, pages, nr_pages));
	if (IS_ERR(buffer))
		goto uncharge;
	*buffer = (struct sluice_buffer){
		.refs = REFCOUNT_INIT(1),
		.account = account,
		.size = size,
		.nr_pages = nr_pages,
	};
	err = map_pages(buffer, address);
	if (!err)
		return buffer;

	sluice_account_free(account, buffer, struct_size(buffer, pages, nr_pages));
	buffer = ERR_PTR(err);
uncharge:
	sluice_uncharge_bytes(account, nr_pages * PAGE_SIZE);
	return buffer;
}

void sluice_buffer_put(struct sluice_buffer *buffer)
{
	if (!refcount_dec_and_test(&buffer->refs))
		return;
	vunmap(PTR_ALIGN_DOWN(buffer->base, PAGE_SIZE));
	unpin_user_pages_dirty_lock(buffer->pages, buffer->nr_pages, true);
	sluice_uncharge_bytes(buffer->account, buffer->nr_pages * PAGE_SIZE);
	sluice_account_free(buffer->account, buffer, struct_size(buffer, pages, buffer->nr_pages));
}

struct sluice_buffer *sluice_buffer_get(struct sluice_client *client, u32 number)
{
	struct sluice_buffer *buffer;

	xa_lock(&client->buffers);
	buffer = xa_load(&client->buffers, number);
	if (buffer)
		refcount_inc(&buffer->refs);
	xa_unlock(&client->buffers);
	return buffer;
}

long sluice_buffer_add(struct sluice_client *client, const struct sluice_add_buffer *args)
{
	struct sluice_buffer *buffer;
	u32 number;
	int err;

	if (!args->size)
		return -EINVAL;
	if (args->size > LONG_MAX || !access_ok(u64_to_user_ptr(args->address), args->size))
		return -EFAULT;
	buffer = buffer_create(client->queue->account, args->address, args->size);
	if (IS_ERR(buffer))
		return PTR_ERR(buffer);
	err = xa_alloc(&client->buffers, &number, buffer, XA_LIMIT(1, SLUICE_MAX_BUFFERS),
		       GFP_KERNEL_ACCOUNT);
	if (!err)
		return number;
	sluice_buffer_put(buffer);
	return err == -EBUSY ? -EMFILE : err;
}

long sluice_buffer_remove(struct sluice_client *client, u64 number)
{
	struct sluice_buffer *buffer = xa_erase(&client->buffers, number);

	if (!buffer)
		return -EBADF;
	sluice_buffer_put(buffer);
	return 0;
}
