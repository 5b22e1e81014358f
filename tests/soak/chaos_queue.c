// SPDX-License-Identifier: MIT
/* Random moves on task queues: every command, as an ioctl and through io_uring. */
#include <poll.h>
#include <sched.h>
#include <sys/ioctl.h>

#include "chaos.h"
#include "common/command.h"
#include "uapi/queue.h"
#include "shared/reduce.h"

#define MAX_BATCH 6
#define BUFFER_SIZE 65536

/* The last id that each descriptor gave, and its batch's worker. Racy on purpose. */
static struct {
	uint64_t submitted, offered;
	int worker; /* the descriptor, or 0 */
} last[CHAOS_FDS];

static int some_queue(struct chaos_thread *thread)
{
	return some_fd(thread, CHAOS_QUEUE);
}

static uint64_t some_id(struct chaos_thread *thread, int fd)
{
	if (one_in(thread, 8))
		return SLUICE_CHOSEN_ID + below(thread, 16);
	return last[fd % CHAOS_FDS].submitted - some_size(thread, 15);
}

static uint64_t some_ids(struct chaos_thread *thread, int fd, unsigned int count)
{
	uint64_t ids[MAX_BATCH];

	for (unsigned int i = 0; i < count; i++)
		ids[i] = some_id(thread, fd);
	return stage(thread, ids, count * sizeof(*ids));
}

static long either_way(struct chaos_thread *thread, int fd, unsigned int number, uint64_t argument)
{
	static const unsigned char flags[] = { 0, 0, 0, IOSQE_ASYNC };
	struct sluice_uring_cmd payload = { argument, one_in(thread, 50) };
	struct io_uring_sqe *sqe;

	if (one_in(thread, 2))
		return command(fd, number, argument);
	sqe = next_sqe(thread);
	sqe->opcode = IORING_OP_URING_CMD;
	sqe->fd = fd;
	sqe->cmd_op = number;
	sqe->flags = flags[below(thread, ARRAY_SIZE(flags))];
	memcpy((char *)sqe + offsetof(struct io_uring_sqe, addr3), &payload, sizeof(payload));
	return submit(thread);
}

static long open_queue(struct chaos_thread *thread)
{
	return keep_fd(thread, CHAOS_QUEUE,
		       command(some_fd(thread, CHAOS_CONTROL), SLUICE_QUEUE_OPEN,
			       STAGE(thread, __u64, below(thread, 2))));
}

static void fill_operands(struct chaos_thread *thread, struct sluice_task_spec *spec)
{
	uint64_t size = 8 * some_size(thread, BUFFER_SIZE / 32);

	switch (spec->kind) {
	case SLUICE_TASK_COMMAND:
		spec->command = (struct sluice_command_spec){
			.slots = 1 + some_size(thread, 3), .backoff = some_size(thread, MILLISECOND)
		};
		if (one_in(thread, 8)) {
			spec->command.cpus = STAGE(thread, __u64, below(thread, 16));
			spec->command.cpus_size = below(thread, 9);
		}
		break;
	case SLUICE_TASK_COPY:
	case SLUICE_TASK_REDUCE:
		spec->move = (struct sluice_move_spec){ .size = size,
							.type = below(thread, REDUCE_NR_TYPES),
							.op = below(thread, REDUCE_NR_OPS) };
		for (int i = 0; i < 3; i++) {
			spec->move.buffers[i] = 1 + some_size(thread, 1);
			spec->move.offsets[i] = size * below(thread, 3) + one_in(thread, 20);
		}
		if (spec->kind == SLUICE_TASK_COPY) {
			spec->move.offsets[2] = spec->move.buffers[2] = 0;
			spec->move.type = spec->move.op = 0;
		}
		break;
	case SLUICE_TASK_WALK:
		spec->walk = (struct sluice_walk_spec){
			size + 64,	 0, 8 * below(thread, 9), some_size(thread, 1 << 16), 1,
			below(thread, 4)
		};
		break;
	case SLUICE_TASK_SLEEP:
		spec->sleep = some_size(thread, 2 * MILLISECOND);
	}
}

static void fill_spec(struct chaos_thread *thread, int fd, unsigned int index,
		      struct sluice_task_spec *spec)
{
	*spec = (struct sluice_task_spec){
		.kind = one_in(thread, 4) ? SLUICE_TASK_COMMAND :
					    below(thread, SLUICE_NR_TASK_KINDS),
		.flags = one_in(thread, 3) ? below(thread, 8) : 0,
		.retries = some_size(thread, 3),
		.priority = below(thread, 3),
		.delay = one_in(thread, 4) ? some_size(thread, 5 * MILLISECOND) : 0,
		.timeout = one_in(thread, 4) ? some_size(thread, 5 * MILLISECOND) : 0,
	};
	if (spec->flags & SLUICE_TASK_PINNED)
		spec->cpu = one_in(thread, 8) ? below(thread, 5) : sched_getcpu();
	if (one_in(thread, 16))
		spec->id = SLUICE_CHOSEN_ID + below(thread, 16);
	if (one_in(thread, 4))
		spec->label = stage(thread, "label", 6);
	if (index && one_in(thread, 2)) {
		spec->nr_after = 1;
		spec->after = STAGE(thread, __u64, SLUICE_IN_BATCH(below(thread, index)));
	} else if (one_in(thread, 6)) {
		spec->nr_after = 1 + below(thread, 2);
		spec->after = some_ids(thread, fd, spec->nr_after);
	}
	fill_operands(thread, spec);
}

static long run_tasks(struct chaos_thread *thread, int fd, struct sluice_submit request)
{
	return either_way(thread, fd, SLUICE_QUEUE_RUN,
			  STAGE(thread, struct sluice_run, request,
				one_in(thread, 2) ? some_memory(thread) : 0, some_timeout(thread)));
}

/* The worker before it is closed, which fails whatever that has not finished. */
static long submit_with_worker(struct chaos_thread *thread, int fd, struct sluice_submit request)
{
	long worker;

	request.flags = SLUICE_SUBMIT_WORKER;
	worker = ioctl(fd, SLUICE_QUEUE_SUBMIT, &request);
	if (worker < 0)
		return -errno;
	worker = __atomic_exchange_n(&last[fd % CHAOS_FDS].worker, worker, __ATOMIC_RELAXED);
	if (worker)
		close((int)worker);
	return 0;
}

static long submit_tasks(struct chaos_thread *thread)
{
	unsigned int count = 1 + some_size(thread, MAX_BATCH - 1);
	struct sluice_task_spec specs[MAX_BATCH];
	uint64_t *ids = (uint64_t *)thread->scratch;
	int fd = some_queue(thread);
	struct sluice_submit request;
	long result;

	thread->scratch += MAX_BATCH * sizeof(*ids);
	for (unsigned int i = 0; i < count; i++)
		fill_spec(thread, fd, i, &specs[i]);
	request = (struct sluice_submit){ .specs = stage(thread, specs, count * sizeof(*specs)),
					  .ids = (uintptr_t)ids,
					  .count = count };
	if (one_in(thread, 8))
		return run_tasks(thread, fd, request);
	if (one_in(thread, 2))
		result = submit_with_worker(thread, fd, request);
	else
		result = either_way(thread, fd, SLUICE_QUEUE_SUBMIT,
				    stage(thread, &request, sizeof(request)));
	if (!result && ids[count - 1] < UINT32_MAX)
		last[fd % CHAOS_FDS].submitted = ids[count - 1];
	return result;
}

static long wait_for_tasks(struct chaos_thread *thread)
{
	unsigned int count = some_size(thread, MAX_BATCH);
	int fd = some_queue(thread);

	return either_way(thread, fd, SLUICE_QUEUE_WAIT,
			  STAGE(thread, struct sluice_wait_tasks, some_ids(thread, fd, count),
				some_timeout(thread), count));
}

static long collect(struct chaos_thread *thread)
{
	unsigned int count = below(thread, MAX_BATCH);
	int fd = some_queue(thread);

	return either_way(thread, fd, SLUICE_QUEUE_COLLECT,
			  STAGE(thread, struct sluice_collect, some_ids(thread, fd, count),
				one_in(thread, 2) ? some_memory(thread) : 0, count,
				below(thread, 2)));
}

static long cancel(struct chaos_thread *thread)
{
	int fd = some_queue(thread);

	return either_way(thread, fd, SLUICE_QUEUE_CANCEL, some_ids(thread, fd, 1));
}

static long list(struct chaos_thread *thread)
{
	int fd = some_queue(thread);

	return either_way(thread, fd, SLUICE_QUEUE_LIST,
			  STAGE(thread, struct sluice_list, some_id(thread, fd),
				some_memory(thread), some_size(thread, 600)));
}

static long stats(struct chaos_thread *thread)
{
	return either_way(thread, some_queue(thread), SLUICE_QUEUE_STATS,
			  STAGE(thread, struct sluice_stats, .cpus = some_memory(thread),
				.count = below(thread, 8)));
}

static long add_buffer(struct chaos_thread *thread)
{
	return either_way(thread, some_queue(thread), SLUICE_QUEUE_ADD_BUFFER,
			  STAGE(thread, struct sluice_add_buffer, some_memory(thread),
				one_in(thread, 4) ? some_size(thread, 1 << 20) : BUFFER_SIZE));
}

static long remove_buffer(struct chaos_thread *thread)
{
	return either_way(thread, some_queue(thread), SLUICE_QUEUE_REMOVE_BUFFER,
			  STAGE(thread, __u64, below(thread, 6)));
}

static long watch(struct chaos_thread *thread)
{
	unsigned int count = some_size(thread, MAX_BATCH);
	int fd = some_queue(thread);
	struct sluice_watch_tasks request = { some_ids(thread, fd, count), count };
	struct pollfd ready = { ioctl(fd, SLUICE_QUEUE_WATCH, &request), POLLIN };

	if (ready.fd < 0)
		return -errno;
	poll(&ready, 1, (int)below(thread, 2));
	return close(ready.fd);
}

static long set_priority(struct chaos_thread *thread)
{
	int fd = some_queue(thread);

	return either_way(
		thread, fd, SLUICE_QUEUE_SET_PRIORITY,
		STAGE(thread, struct sluice_set_priority, some_id(thread, fd), below(thread, 3)));
}

static long set_slots(struct chaos_thread *thread)
{
	return either_way(thread, some_queue(thread), SLUICE_QUEUE_SET_SLOTS,
			  STAGE(thread, __u64, below(thread, 8)));
}

static long set_paused(struct chaos_thread *thread)
{
	return either_way(thread, some_queue(thread), SLUICE_QUEUE_SET_PAUSED,
			  STAGE(thread, __u64, one_in(thread, 8)));
}

static long restore(struct chaos_thread *thread)
{
	int fd = some_queue(thread);

	return either_way(thread, fd, SLUICE_QUEUE_RESTORE,
			  STAGE(thread, struct sluice_task_result, .id = some_id(thread, fd) + 2,
				.cpu = (int)below(thread, 1000), .state = SLUICE_TASK_FAILED,
				.reason = below(thread, SLUICE_NR_REASONS)));
}

static long identify(struct chaos_thread *thread)
{
	return either_way(thread, some_queue(thread), SLUICE_QUEUE_IDENTIFY, some_memory(thread));
}

static int worker_of(int fd)
{
	return last[fd % CHAOS_FDS].worker ?: -1;
}

static long attach(struct chaos_thread *thread)
{
	return command(worker_of(some_queue(thread)), SLUICE_WORKER_ATTACH, 0);
}

static long next_event(struct chaos_thread *thread)
{
	struct sluice_worker_event event;
	int fd = some_queue(thread);

	poll(&(struct pollfd){ worker_of(fd), POLLIN }, 1, 0);
	if (ioctl(worker_of(fd), SLUICE_WORKER_NEXT, &event))
		return -errno;
	last[fd % CHAOS_FDS].offered = event.result.id;
	return 0;
}

static long start(struct chaos_thread *thread)
{
	int fd = some_queue(thread);
	uint64_t id = one_in(thread, 2) ? last[fd % CHAOS_FDS].offered : some_id(thread, fd);
	long result = command(worker_of(fd), SLUICE_WORKER_START,
			      STAGE(thread, struct sluice_start, id));

	if (result)
		return result;
	last[fd % CHAOS_FDS].offered = id;
	return command(worker_of(fd), SLUICE_WORKER_STARTED,
		       STAGE(thread, struct sluice_started, id, 1));
}

static long finish(struct chaos_thread *thread)
{
	int fd = some_queue(thread);

	return command(worker_of(fd), SLUICE_WORKER_FINISH,
		       STAGE(thread, struct sluice_finish, last[fd % CHAOS_FDS].offered, 0,
			     below(thread, SLUICE_REASON_WORKER + 1)));
}

/* A task may run only where its submitter may. */
static long change_cpus(struct chaos_thread *thread)
{
	unsigned long cpus = one_in(thread, 2) ? -1UL : below(thread, 16);

	return checked(sched_setaffinity(0, sizeof(cpus), (cpu_set_t *)&cpus));
}

/* Numbers that mean nothing, or have the wrong size, or are meant for another kind of file. */
static long unknown(struct chaos_thread *thread)
{
	unsigned int number = _IOC(below(thread, 4), SLUICE_IOC_TYPE, below(thread, 0x60),
				   some_size(thread, _IOC_SIZEMASK) | 1);
	long result = either_way(thread, some_fd(thread, below(thread, CHAOS_KINDS)), number,
				 some_memory(thread));

	return result == -ENOTTY ? 0 : -EINVAL;
}

const struct chaos_move chaos_queue_moves[] = {
	{ "open a queue", open_queue, 1 },
	{ "submit", submit_tasks, 40 },
	{ "wait", wait_for_tasks, 12 },
	{ "collect", collect, 6 },
	{ "cancel", cancel, 8 },
	{ "list", list, 2 },
	{ "stats", stats, 2 },
	{ "add a buffer", add_buffer, 8 },
	{ "remove a buffer", remove_buffer, 2 },
	{ "watch", watch, 4 },
	{ "priority", set_priority, 4 },
	{ "slots", set_slots, 1 },
	{ "pause", set_paused, 2 },
	{ "restore", restore, 2 },
	{ "identify", identify, 1 },
	{ "attach", attach, 1 },
	{ "next event", next_event, 10 },
	{ "start", start, 20 },
	{ "finish", finish, 16 },
	{ "affinity", change_cpus, 1 },
	{ "unknown numbers", unknown, 2 },
	{},
};
