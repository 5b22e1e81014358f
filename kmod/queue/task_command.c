// SPDX-License-Identifier: GPL-2.0-only
/*
 * A command is two strings of bytes that only a worker understands. They are kept here, and not in
 * a file, so that no process in another sandbox can change them while they wait.
 */
#include <linux/jhash.h>
#include <linux/uaccess.h>

#include "account.h"
#include "runqueue.h"
#include "worker.h"

static void blob_free(struct sluice_queue *queue, struct sluice_blob *blob)
{
	sluice_account_free(queue->account, blob, struct_size(blob, data, blob->size));
}

static int blob_read(struct sluice_queue *queue, u64 address, u32 size, struct sluice_blob **out)
{
	struct sluice_blob *blob = sluice_account_alloc(queue->account,
							struct_size(blob, data, size));

	if (IS_ERR(blob))
		return PTR_ERR(blob);
	*blob = (struct sluice_blob){ .refs = 1, .size = size };
	if (copy_from_user(blob->data, u64_to_user_ptr(address), size)) {
		blob_free(queue, blob);
		return -EFAULT;
	}
	*out = blob;
	return 0;
}

void sluice_blob_put(struct sluice_queue *queue, struct sluice_blob *blob)
{
	lockdep_assert_held(&queue->lock);
	if (!blob || --blob->refs)
		return;
	if (queue->contexts[blob->slot] == blob)
		queue->contexts[blob->slot] = NULL;
	blob_free(queue, blob);
}

/* A script's commands all have one environment, which is many times the size of a task. */
static struct sluice_blob *share_context(struct sluice_queue *queue, struct sluice_blob *blob)
{
	struct sluice_blob *known;

	blob->slot = jhash(blob->data, blob->size, 0) % SLUICE_CONTEXT_CACHE;
	guard(mutex)(&queue->lock);
	known = queue->contexts[blob->slot];
	if (known && known->size == blob->size && !memcmp(known->data, blob->data, blob->size)) {
		blob_free(queue, blob);
		known->refs++;
		return known;
	}
	queue->contexts[blob->slot] = blob;
	return blob;
}

int sluice_command_prepare(struct sluice_queue *queue, struct sluice_command *command,
			   const struct sluice_command_spec *spec)
{
	int err;

	*command = (struct sluice_command){};
	if ((u64)spec->text_size + spec->context_size > SLUICE_MAX_COMMAND)
		return -E2BIG;
	err = blob_read(queue, spec->text, spec->text_size, &command->text);
	if (!err)
		err = blob_read(queue, spec->context, spec->context_size, &command->context);
	if (!err)
		command->context = share_context(queue, command->context);
	return err;
}

void sluice_command_release(struct sluice_queue *queue, struct sluice_command *command)
{
	sluice_blob_put(queue, command->text);
	sluice_blob_put(queue, command->context);
}

void sluice_command_signal(struct sluice_task *task, int signal)
{
	if (task->command.group)
		sluice_sandbox_kill(task->rq->sandbox, task->command.group, signal);
}
