// SPDX-License-Identifier: MIT
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/backend.h"
#include "os/region.h"
#include "output.h"
#include "worker.h"

/* What a process has touched of a larger record would show in its commands' peak memory. */
#define SMALL_RECORD (256 * 1024)

struct attempt {
	struct sluice_attempt public;
	sluice_worker *worker;
	size_t index;
	struct sluice_start start;
	struct unpacked command;
	struct output_writer output;
	int error; /* of storing the output */
};

sluice_worker *task_worker_alloc(void)
{
	sluice_worker *worker = malloc(sizeof(*worker));

	if (worker)
		*worker = (sluice_worker){ .fd = -1, .folder = -1, .file = -1 };
	return worker;
}

void sluice_worker_free(sluice_worker *worker)
{
	SLUICE_DEFER_CANCEL();

	if (!worker)
		return;
	if (worker->file >= 0)
		close(worker->file);
	if (worker->folder >= 0)
		close(worker->folder);
	if (worker->fd >= 0)
		close(worker->fd);
	task_record_free(worker->record);
	free(worker);
}

void task_worker_discard(sluice_queue *queue, const struct batch *batch, sluice_worker *worker)
{
	sluice_worker_free(worker);
	task_batch_cancel(queue, batch);
	sluice_queue_clear(queue, batch->ids, batch->count);
}

/* Returns the module's descriptor. A command that needs no spool does without a record. */
static int submit_for(sluice_queue *queue, const struct batch *batch, sluice_worker *worker,
		      struct store *store)
{
	bool optional = worker->flags & SLUICE_WORKER_STREAMS || !batch->has_commands;
	int ret = task_store_open(store, queue, true);

	if (ret && !optional)
		return ret;
	if (!ret && !queue_is_private(queue) &&
	    !sluice_file_size_allowed(worker->record->header.size)) {
		ret = task_batch_submit(queue, batch, store, SLUICE_SUBMIT_WORKER);
		if (ret >= 0 || !optional)
			return ret;
	}
	worker->flags |= SLUICE_WORKER_UNRECORDED;
	return task_batch_submit(queue, batch, NULL, SLUICE_SUBMIT_WORKER);
}

static int add_record(sluice_worker *worker, const struct store *store)
{
	int fd = worker->flags & SLUICE_WORKER_UNRECORDED ? -1 :
							    task_store_add(store, worker->record);

	worker->file = fd < 0 ? -1 : fd;
	if (fd < 0 && worker->flags & SLUICE_WORKER_STREAMS)
		worker->flags |= SLUICE_WORKER_UNRECORDED;
	return fd >= 0 || worker->flags & SLUICE_WORKER_UNRECORDED ? 0 : fd;
}

int task_worker_submit(sluice_queue *queue, const struct batch *batch, unsigned int flags,
		       sluice_worker **out)
{
	sluice_worker *worker = task_worker_alloc();
	struct store store;
	int err = worker ? task_record_build(batch->tasks, batch->count, &worker->record) : -ENOMEM;

	if (err) {
		sluice_worker_free(worker);
		return err;
	}
	for (size_t i = 0; i < batch->count; i++)
		batch->specs[i].label = ADDRESS(task_record_label(worker->record, i));
	worker->flags = flags;
	worker->fd = submit_for(queue, batch, worker, &store);
	worker->folder = store.folder < 0 ? -1 : store.folder;
	if (worker->fd < 0) {
		err = worker->fd;
		sluice_worker_free(worker);
		return err;
	}
	task_record_set_ids(worker->record, queue_tag(queue), batch->ids);
	err = add_record(worker, &store);
	if (err)
		task_worker_discard(queue, batch, worker);
	else
		*out = worker;
	return err;
}

int sluice_worker_submit(sluice_queue *queue, const struct sluice_task *tasks, size_t count,
			 unsigned int flags, uint64_t *ids, sluice_worker **out)
{
	SLUICE_DEFER_CANCEL();
	struct batch batch;
	int err = task_batch_build(&batch, tasks, count);

	if (!count || flags & ~SLUICE_WORKER_STREAMS)
		err = -EINVAL;
	batch.ids = ids ?: batch.ids;
	err = err ?: task_worker_submit(queue, &batch, flags, out);
	task_batch_free(&batch);
	return err;
}

unsigned int sluice_worker_flags(const sluice_worker *worker)
{
	return worker->flags;
}

static void drop_pages(const sluice_worker *worker)
{
	if (worker->record->header.size > SMALL_RECORD)
		madvise(worker->record, worker->record->header.size, MADV_DONTNEED);
}

int sluice_worker_attach(sluice_worker *worker)
{
	sluice_control_close();
	drop_pages(worker);
	return module_ioctl(worker->fd, SLUICE_WORKER_ATTACH, NULL) ?: worker->fd;
}

/* These bytes are on the disk already. If the write fails, the module still has the result. */
static void rewrite(const sluice_worker *worker, const void *data, size_t size, off_t offset)
{
	if (worker->file >= 0)
		(void)!pwrite(worker->file, data, size, offset);
}

static void write_status(const sluice_worker *worker, size_t index,
			 const struct sluice_task_result *result)
{
	struct record_status status = { *result, task_record_clock() };

	rewrite(worker, &status, sizeof(status), offsetof(struct record, tasks[index].status));
}

int sluice_worker_next(sluice_worker *worker, size_t *index)
{
	SLUICE_DEFER_CANCEL();
	struct sluice_worker_event event;
	int err;

	while (!(err = module_ioctl(worker->fd, SLUICE_WORKER_NEXT, &event))) {
		*index = event.index;
		if (event.type == SLUICE_WORKER_OFFER)
			return SLUICE_REQUEST_START;
		if (event.type == SLUICE_WORKER_STOP)
			return SLUICE_REQUEST_STOP;
		write_status(worker, event.index, &event.result);
	}
	return err;
}

static uint64_t id_at(const sluice_worker *worker, size_t index)
{
	return index < worker->record->header.count ?
		       worker->record->tasks[index].status.result.id :
		       0;
}

int sluice_worker_abandon(sluice_worker *worker, size_t index)
{
	struct sluice_finish args = { .id = id_at(worker, index), .reason = SLUICE_REASON_WORKER };

	return module_ioctl(worker->fd, SLUICE_WORKER_FINISH, &args);
}

static struct attempt *attempt_of(const struct sluice_attempt *public)
{
	return container_of(public, struct attempt, public);
}

int sluice_attempt_begin(sluice_worker *worker, size_t index, struct sluice_attempt **out)
{
	SLUICE_DEFER_CANCEL();
	uint64_t id = id_at(worker, index);
	struct attempt *attempt;
	int err;

	if (!id)
		return -ENOENT;
	attempt = malloc(sizeof(*attempt));
	if (!attempt)
		return -ENOMEM;
	*attempt = (struct attempt){
		.worker = worker,
		.index = index,
		.start.id = id,
		.output = { worker->folder, worker->record->header.tag, id, .fd = -1 },
	};
	err = task_record_unpack(worker->record, index, &attempt->command);
	err = err ?: module_ioctl(worker->fd, SLUICE_WORKER_START, &attempt->start);
	if (err) {
		sluice_attempt_free(&attempt->public);
		return err;
	}
	if (attempt->start.result.attempts > 1)
		task_output_remove(worker->folder, attempt->output.tag, id);
	attempt->public.argv = attempt->command.task.command.argv;
	attempt->public.envp = attempt->command.options.envp;
	*out = &attempt->public;
	return 0;
}

static int set_cpus(const struct attempt *attempt)
{
	const struct sluice_command_options *options = &attempt->command.options;
	cpu_set_t pin[8] = {};

	if (attempt->start.cpu < 0)
		return options->cpus ? sched_setaffinity(0, options->cpus_size, options->cpus) : 0;
	CPU_SET_S(attempt->start.cpu, sizeof(pin), pin);
	return sched_setaffinity(0, sizeof(pin), pin);
}

static int cannot_enter(const char *folder, int error)
{
	const char *const parts[] = { "sluice: cannot enter ", folder, "\n" };

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		if (write(STDERR_FILENO, parts[i], strnlen(parts[i], PIPE_BUF)) < 0)
			break;
	return -error;
}

int sluice_attempt_enter(const struct sluice_attempt *public)
{
	const struct attempt *attempt = attempt_of(public);
	const char *folder = attempt->command.options.folder;

	/* EINVAL: those CPUs have gone offline, and the submitter's others will do. */
	if (set_cpus(attempt) && errno != EINVAL)
		return -errno;
	if (attempt->worker->record->tasks[attempt->index].own_folder && chdir(folder))
		return cannot_enter(folder, errno);
	return 0;
}

void sluice_attempt_started(struct sluice_attempt *public, pid_t pid)
{
	SLUICE_DEFER_CANCEL();
	struct attempt *attempt = attempt_of(public);
	struct sluice_started args = { .id = attempt->start.id, .pid = pid };

	module_ioctl(attempt->worker->fd, SLUICE_WORKER_STARTED, &args);
	attempt->start.result.pid = pid;
	write_status(attempt->worker, attempt->index, &attempt->start.result);
}

int sluice_attempt_write(struct sluice_attempt *public, int stream, const void *data, size_t size)
{
	SLUICE_DEFER_CANCEL();
	struct attempt *attempt = attempt_of(public);

	if (stream < 0 || stream > 1 || size > UINT32_MAX)
		return -EINVAL;
	if (!attempt->error && size)
		attempt->error = task_output_append(&attempt->output, stream, data, size);
	return attempt->error;
}

static struct sluice_finish reason_for(int status, int output_error)
{
	if (output_error)
		return (struct sluice_finish){ .reason = SLUICE_REASON_SPOOL,
					       .code = -output_error };
	if (status < 0)
		return (struct sluice_finish){ .reason = SLUICE_REASON_ERROR, .code = -status };
	if (WIFSIGNALED(status))
		return (struct sluice_finish){ .reason = SLUICE_REASON_SIGNAL,
					       .code = WTERMSIG(status) };
	return (struct sluice_finish){ .reason = status ? SLUICE_REASON_EXIT : SLUICE_REASON_NONE,
				       .code = WEXITSTATUS(status) };
}

/* A network file system may tell of a full disk only when a descriptor is closed. */
static int flush_output(const struct output_writer *output)
{
	int copy = output->fd < 0 ? -1 : dup(output->fd);

	return copy >= 0 && close(copy) ? -errno : 0;
}

/* The last attempt's result is in the record before anyone's wait for it returns. */
static void write_result(struct attempt *attempt, const struct sluice_finish *finish)
{
	struct sluice_task_result *result = &attempt->start.result;

	if (finish->reason && result->attempts <= attempt->command.task.retries)
		return;
	result->state = finish->reason ? SLUICE_TASK_FAILED : SLUICE_TASK_DONE;
	result->reason = finish->reason;
	result->code = finish->code;
	result->value = finish->value;
	result->ended = sluice_now();
	write_status(attempt->worker, attempt->index, result);
}

int sluice_attempt_end(struct sluice_attempt *public, const struct sluice_attempt_outcome *outcome)
{
	SLUICE_DEFER_CANCEL();
	struct attempt *attempt = attempt_of(public);
	struct record_usage usage;
	struct sluice_finish args;
	int ret;

	if (outcome->size < sizeof(*outcome))
		return -EINVAL;
	/* The file is made now, lest it appear after a retry or a clear has removed it. */
	if (outcome->more_output && !attempt->error)
		attempt->error = task_output_create(&attempt->output);
	args = reason_for(outcome->status, attempt->error ?: flush_output(&attempt->output));
	args.id = attempt->start.id;
	args.value = attempt->output.bytes;
	usage = (struct record_usage){ outcome->cpu_time, outcome->peak_memory };
	rewrite(attempt->worker, &usage, sizeof(usage),
		offsetof(struct record, tasks[attempt->index].usage));
	if (!outcome->stopped)
		write_result(attempt, &args);
	ret = module_ioctl(attempt->worker->fd, SLUICE_WORKER_FINISH, &args);
	drop_pages(attempt->worker);
	attempt->output.folder = -1;
	return ret < 0 ? ret : 0;
}

void sluice_attempt_free(struct sluice_attempt *public)
{
	SLUICE_DEFER_CANCEL();
	struct attempt *attempt = attempt_of(public);

	if (attempt->output.fd >= 0)
		close(attempt->output.fd);
	free(attempt->command.arrays);
	free(attempt);
}
