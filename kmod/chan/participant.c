// SPDX-License-Identifier: GPL-2.0-only
/*
 * How the module learns of a participant's death.
 *
 * A file's release comes late after a fork() or a dup(). So a participant maps one page that no
 * child inherits, and the end of that mapping, which follows its last store, is its death.
 */
#include <linux/refcount.h>
#include <linux/sched/mm.h>
#include <linux/slab.h>
#include <linux/wait_bit.h>
#include <linux/workqueue.h>

#include "internal.h"

/**
 * struct participant - a handle in a process that maps the ring
 * @chan: held
 * @number: which nobody else gets until the repair is done
 * @mappings: more than one only during mremap()
 * @repair: queued when @mappings reaches zero
 */
struct participant {
	struct sluice_chan *chan;
	u32 number;
	refcount_t mappings;
	struct work_struct repair;
};

static struct workqueue_struct *repair_queue;

static void repair(struct work_struct *work)
{
	struct participant *participant = container_of(work, struct participant, repair);
	struct sluice_chan *chan = participant->chan;
	struct mem_cgroup *before = set_active_memcg(chan->memcg);

	sluice_ring_repair(&chan->ring, participant->number);
	set_active_memcg(before);
	sluice_chan_used_buffer(chan);
	xa_erase(&chan->participants, participant->number);
	kfree(participant);
	/* The barrier of the decrement pairs with that of wait_var_event(). */
	if (atomic_dec_and_test(&chan->repairs))
		wake_up_var(&chan->repairs);
	sluice_chan_unref(chan);
}

int sluice_chan_settle(struct sluice_chan *chan)
{
	return wait_var_event_killable(&chan->repairs, !atomic_read(&chan->repairs));
}

static void mapping_open(struct vm_area_struct *vma)
{
	struct participant *participant = vma->vm_private_data;

	refcount_inc(&participant->mappings);
}

/* This runs under the mmap lock, and a repair may need memory. */
static void mapping_close(struct vm_area_struct *vma)
{
	struct participant *participant = vma->vm_private_data;

	if (!refcount_dec_and_test(&participant->mappings))
		return;
	atomic_inc(&participant->chan->repairs);
	queue_work(repair_queue, &participant->repair);
}

static const struct vm_operations_struct mapping_vm_ops = {
	.open = mapping_open,
	.close = mapping_close,
};

int sluice_participant_mmap(struct file *file, struct vm_area_struct *vma)
{
	struct sluice_chan *chan = sluice_file_chan(file);
	struct participant *participant;
	int err;

	if (!sluice_chan_may_map(file))
		return -EACCES;
	if (vma_pages(vma) != 1 || vma->vm_pgoff == KERNEL_NUMBER ||
	    vma->vm_pgoff >= SLUICE_RING_PARTICIPANTS)
		return -EINVAL;
	participant = kzalloc(sizeof(*participant), GFP_KERNEL_ACCOUNT);
	if (!participant)
		return -ENOMEM;
	err = xa_insert(&chan->participants, vma->vm_pgoff, participant, GFP_KERNEL_ACCOUNT);
	if (err) {
		kfree(participant);
		return err;
	}

	sluice_chan_start_watchdog(chan);
	kref_get(&chan->ref);
	participant->chan = chan;
	participant->number = vma->vm_pgoff;
	refcount_set(&participant->mappings, 1);
	INIT_WORK(&participant->repair, repair);
	/* VM_IO, so that madvise(MADV_DOFORK) cannot undo VM_DONTCOPY. */
	vm_flags_set(vma, VM_DONTCOPY | VM_IO | VM_DONTEXPAND | VM_DONTDUMP);
	vma->vm_ops = &mapping_vm_ops;
	vma->vm_private_data = participant;
	return 0;
}

int __init sluice_participant_init(void)
{
	repair_queue = alloc_workqueue("sluice_repair", WQ_UNBOUND | WQ_HIGHPRI, 0);
	return repair_queue ? 0 : -ENOMEM;
}

void sluice_participant_exit(void)
{
	destroy_workqueue(repair_queue);
}
