// SPDX-License-Identifier: MIT
/* Random moves on channels: every ioctl, the file operations, and damage to the shared ring. */
#include <poll.h>
#include <sys/epoll.h>

#include "chaos.h"
#include "common/command.h"
#include "shared/ring_layout.h"

#define SEALS (F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL)
#define MAX_MESSAGE 20000
#define PAGE getpagesize()
/* Participants' pages are mapped over one another, in a few places past the arena. */
#define JOIN_PAGES 8

static const char *some_name(struct chaos_thread *thread)
{
	static const char *const names[] = { "a", "b", "c", "d", "../a", "control" };

	return names[below(thread, ARRAY_SIZE(names))];
}

static int some_chan(struct chaos_thread *thread)
{
	return some_fd(thread, CHAOS_CHAN);
}

static int make_memfd(struct chaos_thread *thread, const struct sluice_shape *shape)
{
	int fd = memfd_create("chaos", MFD_ALLOW_SEALING);
	const uint64_t magic = SLUICE_RING_MAGIC;
	struct sluice_ring ring = {};

	sluice_ring_lay_out(&ring, shape, SLUICE_RING_PARTICIPANTS);
	if (!ftruncate(fd, one_in(thread, 20) ? some_size(thread, 1 << 20) : ring.bytes))
		fcntl(fd, F_ADD_SEALS, one_in(thread, 20) ? below(thread, 32) : SEALS);
	checked(pwrite(fd, &magic, sizeof(magic), 0));
	return fd;
}

static long create(struct chaos_thread *thread)
{
	struct sluice_ioc_create request = {
		.shape = { some_size(thread, 1000), some_size(thread, MAX_MESSAGE),
			   one_in(thread, 3) ? 1 + below(thread, 2) : 0, 1 + below(thread, 8), 5 },
		.mode = one_in(thread, 4) ? below(thread, 01000) : 0600,
	};
	int memfd = make_memfd(thread, &request.shape);
	long fd;

	/* Two channels on one memfd each see the other's slots as damage. */
	request.memfd = one_in(thread, 10) ? some_fd(thread, CHAOS_MEMFD) : memfd;
	if (one_in(thread, 2))
		strcpy(request.name, some_name(thread));
	fd = command(some_fd(thread, CHAOS_CONTROL), SLUICE_IOC_CREATE,
		     stage(thread, &request, sizeof(request)));
	close(memfd);
	return keep_fd(thread, CHAOS_CHAN, fd);
}

static long unlink_name(struct chaos_thread *thread)
{
	struct sluice_ioc_name request = {};

	strcpy(request.name, some_name(thread));
	return command(some_fd(thread, CHAOS_CONTROL), SLUICE_IOC_UNLINK,
		       stage(thread, &request, sizeof(request)));
}

static long open_name(struct chaos_thread *thread)
{
	int flags = below(thread, 4) | (one_in(thread, 2) ? O_NONBLOCK : 0);
	char path[32];

	snprintf(path, sizeof(path), SLUICE_DEVICE_FOLDER "/%c", 'a' + below(thread, 4));
	return keep_fd(thread, CHAOS_CHAN, checked(open(path, flags)));
}

static long stat_chan(struct chaos_thread *thread)
{
	return command(some_chan(thread), SLUICE_IOC_STAT, some_memory(thread));
}

static long close_chan(struct chaos_thread *thread)
{
	return command(some_chan(thread), SLUICE_IOC_CLOSE,
		       STAGE(thread, struct sluice_ioc_close,
			     one_in(thread, 2) ? EPIPE : ECONNABORTED, 0, "why"));
}

static long transfer(struct chaos_thread *thread)
{
	return command(some_chan(thread), SLUICE_IOC_TRANSFER,
		       STAGE(thread, struct sluice_ioc_transfer, some_memory(thread),
			     some_size(thread, MAX_MESSAGE), some_timeout(thread),
			     one_in(thread, 2) ? SLUICE_TRANSFER_PUT : below(thread, 4)));
}

static long read_or_write(struct chaos_thread *thread)
{
	int count = 1 + below(thread, 3), flags = one_in(thread, 8) ? 0 : RWF_NOWAIT;
	struct iovec parts[3], *staged;

	for (int i = 0; i < count; i++)
		parts[i] = (struct iovec){ (void *)some_memory(thread),
					   some_size(thread, MAX_MESSAGE) };
	staged = (void *)stage(thread, parts, count * sizeof(*parts));
	return checked((one_in(thread, 2) ? preadv2 : pwritev2)(some_chan(thread), staged, count,
								-1, flags));
}

static long through_uring(struct chaos_thread *thread)
{
	struct io_uring_sqe *sqe = next_sqe(thread);
	int fd = some_chan(thread);

	if (one_in(thread, 8))
		io_uring_prep_cancel_fd(sqe, fd, IORING_ASYNC_CANCEL_ALL);
	else if (one_in(thread, 8))
		io_uring_prep_poll_add(sqe, fd, below(thread, 8));
	else
		io_uring_prep_rw(one_in(thread, 2) ? IORING_OP_READ : IORING_OP_WRITE, sqe, fd,
				 (void *)some_memory(thread), some_size(thread, MAX_MESSAGE), -1);
	sqe->flags = one_in(thread, 10) ? IOSQE_ASYNC : 0;
	return submit(thread);
}

static long poll_chan(struct chaos_thread *thread)
{
	struct epoll_event event = { .events = below(thread, 8) | EPOLLET };
	int epoll = epoll_create1(0);
	long result = checked(epoll_ctl(epoll, EPOLL_CTL_ADD, some_chan(thread), &event));

	epoll_wait(epoll, &event, 1, one_in(thread, 10));
	close(epoll);
	return result;
}

static long get_ring(struct chaos_thread *thread)
{
	return keep_fd(thread, CHAOS_MEMFD, command(some_chan(thread), SLUICE_IOC_RING, 0));
}

static long settle(struct chaos_thread *thread)
{
	return command(some_chan(thread), SLUICE_IOC_SETTLE, 0);
}

static long wake(struct chaos_thread *thread)
{
	return command(some_chan(thread), SLUICE_IOC_WAKE, below(thread, 3));
}

static long sleep_on_eventcounts(struct chaos_thread *thread)
{
	struct sluice_ioc_eventcount eventcounts[8];
	unsigned int count = 1 + some_size(thread, ARRAY_SIZE(eventcounts) - 1);
	long result;

	for (unsigned int i = 0; i < count; i++)
		eventcounts[i] = (struct sluice_ioc_eventcount){ some_chan(thread),
								 below(thread, 2),
								 below(thread, 4) };
	result = command(some_chan(thread), SLUICE_IOC_SLEEP,
			 STAGE(thread, struct sluice_ioc_sleep,
			       stage(thread, eventcounts, count * sizeof(*eventcounts)),
			       some_timeout(thread), count));
	return result == -ETIMEDOUT ? 0 : result;
}

static void *some_page(struct chaos_thread *thread)
{
	return ARENA + 2 * ARENA_SIZE + PAGE * below(thread, JOIN_PAGES);
}

static long join(struct chaos_thread *thread)
{
	int flags = MAP_FIXED | (one_in(thread, 4) ? MAP_PRIVATE : MAP_SHARED);
	off_t id = one_in(thread, 10) ? SLUICE_RING_PARTICIPANTS - below(thread, 2) :
					below(thread, 8);

	return checked((long)mmap(some_page(thread), one_in(thread, 10) ? 2 * PAGE : PAGE,
				  below(thread, 4), flags, some_chan(thread), id * PAGE));
}

static long move_page(struct chaos_thread *thread)
{
	return checked((long)mremap(some_page(thread), one_in(thread, 8) ? 0 : PAGE,
				    one_in(thread, 8) ? 2 * PAGE : PAGE,
				    MREMAP_FIXED | MREMAP_MAYMOVE, some_page(thread)));
}

/* Words of the header, or the state and size of one of the first slots. */
static long scribble(struct chaos_thread *thread)
{
	long memfd = command(some_chan(thread), SLUICE_IOC_RING, 0);
	uint64_t word = (uint64_t)some_size(thread, 1 << 30) << below(thread, 64) |
			below(thread, 8);
	struct sluice_ring ring;
	off_t offset;
	long result;

	if (memfd < 0)
		return memfd;
	sluice_ring_lay_out(&ring, &(struct sluice_shape){ .max_held = 1, .max_returns = 1 },
			    SLUICE_RING_PARTICIPANTS);
	if (one_in(thread, 2))
		offset = ring.slots_offset + 64 * below(thread, 8) + 4 * below(thread, 3);
	else if (one_in(thread, 4))
		offset = sizeof(*ring.header) + 4 * below(thread, 8);
	else
		offset = one_in(thread, 2) ? 4 * below(thread, 16) : 128 * below(thread, 4);
	result = checked(pwrite(memfd, &word, one_in(thread, 2) ? 4 : 8, offset));
	close(memfd);
	return result;
}

/* Takes pages from under the module: the ring's, or the caller's own. */
static long punch(struct chaos_thread *thread)
{
	size_t size = PAGE * some_size(thread, 64);

	if (one_in(thread, 2))
		return checked(madvise((void *)(some_memory(thread) & -PAGE), size, MADV_DONTNEED));
	return checked(fallocate(some_fd(thread, CHAOS_MEMFD),
				 one_in(thread, 2) ? FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE : 0,
				 PAGE * below(thread, 8), size));
}

const struct chaos_move chaos_chan_moves[] = {
	{ "create", create, 4 },
	{ "unlink", unlink_name, 2 },
	{ "open", open_name, 2 },
	{ "stat", stat_chan, 3 },
	{ "close", close_chan, 1 },
	{ "transfer", transfer, 25 },
	{ "read and write", read_or_write, 15 },
	{ "uring read and write", through_uring, 10 },
	{ "epoll", poll_chan, 3 },
	{ "ring", get_ring, 2 },
	{ "settle", settle, 2 },
	{ "wake", wake, 2 },
	{ "sleep", sleep_on_eventcounts, 4 },
	{ "join", join, 5 },
	{ "move a page", move_page, 2 },
	{ "scribble", scribble, 6 },
	{ "punch", punch, 2 },
	{},
};
