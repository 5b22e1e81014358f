// SPDX-License-Identifier: GPL-2.0-only
/*
 * Seats: how the module learns of a participant's death.
 *
 * A file's release comes late after a fork() or a dup(). So a participant maps one page that no
 * child inherits, and the end of that mapping, which follows its last store, is its death.
 */
#include <linux/refcount.h>
#include <linux/slab.h>
#include <linux/wait_bit.h>
#include <linux/workqueue.h>

#include "internal.h"

/**
 * struct sluice_seat - a participant
 * @chan: held
 * @number: its tag in the ring, which nobody else gets until the repair is done
 * @mappings: more than one only during mremap()
 * @repair: queued when @mappings reaches zero
 */
struct sluice_seat {
	struct sluice_chan *chan;
	u32 number;
	refcount_t mappings;
	struct work_struct repair;
};

static struct workqueue_struct *repair_queue;

static void repair(struct work_struct *work)
{
	struct sluice_seat *seat = container_of(work, struct sluice_seat, repair);
	struct sluice_chan *chan = seat->chan;

	sluice_ring_repair(&chan->ring, seat->number);
	xa_erase(&chan->seats, seat->number);
	kfree(seat);
	/* The barrier of the decrement pairs with that of wait_var_event(). */
	if (atomic_dec_and_test(&chan->repairs))
		wake_up_var(&chan->repairs);
	sluice_chan_put(chan);
}

int sluice_seat_settle(struct sluice_chan *chan)
{
	return wait_var_event_killable(&chan->repairs, !atomic_read(&chan->repairs));
}

static void seat_open(struct vm_area_struct *vma)
{
	struct sluice_seat *seat = vma->vm_private_data;

	refcount_inc(&seat->mappings);
}

/* This runs under the mmap lock, and a repair may need memory. */
static void seat_close(struct vm_area_struct *vma)
{
	struct sluice_seat *seat = vma->vm_private_data;

	if (!refcount_dec_and_test(&seat->mappings))
		return;
	atomic_inc(&seat->chan->repairs);
	queue_work(repair_queue, &seat->repair);
}

static const struct vm_operations_struct seat_vm_ops = {
	.open = seat_open,
	.close = seat_close,
};

int sluice_seat_mmap(struct file *file, struct vm_area_struct *vma)
{
	struct sluice_chan *chan = file->private_data;
	struct sluice_seat *seat;
	int err;

	if (!sluice_chan_may_map(file))
		return -EACCES;
	if (vma_pages(vma) != 1 || vma->vm_pgoff == KERNEL_SEAT || vma->vm_pgoff >= SLUICE_SEATS)
		return -EINVAL;
	seat = kzalloc(sizeof(*seat), GFP_KERNEL_ACCOUNT);
	if (!seat)
		return -ENOMEM;
	err = xa_insert(&chan->seats, vma->vm_pgoff, seat, GFP_KERNEL_ACCOUNT);
	if (err) {
		kfree(seat);
		return err;
	}

	sluice_chan_start_watchdog(chan);
	kref_get(&chan->ref);
	seat->chan = chan;
	seat->number = vma->vm_pgoff;
	refcount_set(&seat->mappings, 1);
	INIT_WORK(&seat->repair, repair);
	/* VM_IO, so that madvise(MADV_DOFORK) cannot undo VM_DONTCOPY. */
	vm_flags_set(vma, VM_DONTCOPY | VM_IO | VM_DONTEXPAND | VM_DONTDUMP);
	vma->vm_ops = &seat_vm_ops;
	vma->vm_private_data = seat;
	return 0;
}

int __init sluice_seat_init(void)
{
	repair_queue = alloc_workqueue("sluice_repair", WQ_UNBOUND | WQ_HIGHPRI, 0);
	return repair_queue ? 0 : -ENOMEM;
}

void sluice_seat_exit(void)
{
	destroy_workqueue(repair_queue);
}
