// SPDX-License-Identifier: MIT
/* The module's side of channels: names, permissions, io_uring, and participants who misbehave. */
#include <liburing.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "chan/chan.h"
#include "helpers.h"
#include "os/backend.h"
#include "os/region.h"

#define NAME "device-test"
#define PATH SLUICE_DEVICE_FOLDER "/" NAME
#define NOBODY 65534

static sluice_chan *new_named(size_t capacity, size_t max_size, unsigned int flags)
{
	sluice_chan *chan;

	sluice_chan_unlink(NAME);
	CHECK(!sluice_chan_create(NAME, capacity, max_size, flags, &chan));
	return chan;
}

TEST(names)
{
	sluice_chan *chan = new_named(4, 8, 0), *again;

	EXPECT_EQ(-EEXIST, sluice_chan_create(NAME, 4, 8, 0, &again));
	EXPECT_EQ(-EEXIST, sluice_chan_create(NAME, 5, 8, SLUICE_CHAN_OPEN, &again));
	ASSERT_EQ(0, sluice_chan_create(NAME, 4, 8, SLUICE_CHAN_OPEN, &again));
	EXPECT_EQ(0, sluice_chan_unlink(NAME));
	EXPECT_EQ(-ENOENT, sluice_chan_unlink(NAME));
	EXPECT_EQ(-1, access(PATH, F_OK));
	put(chan, 1, 0);
	EXPECT_EQ(1, take(again, 0));
	EXPECT_EQ(-ENOENT, sluice_chan_open(NAME, 0, &again));
	EXPECT_EQ(-ENOSTR, sluice_chan_open("/dev/sluice/../null", 0, &again));
	EXPECT_EQ(-EINVAL, sluice_chan_create("a!b", 1, 1, 0, &again));
}

/* With root's group, which may open the control device. */
static void leave_root(void)
{
	CHECK(!setresuid(NOBODY, NOBODY, NOBODY));
	prctl(PR_SET_PDEATHSIG, SIGKILL);
}

static void open_or_create(long number)
{
	sluice_chan *chan;

	leave_root();
	CHECK(!sluice_chan_create(NAME, 8, 8, SLUICE_CHAN_OPEN, &chan) && !put(chan, number, 0));
}

TEST(all_who_open_or_create_meet)
{
	sluice_chan *chan;
	pid_t racers[8];

	sluice_chan_unlink(NAME);
	for (int i = 0; i < 8; i++)
		racers[i] = CHILD(open_or_create(i));
	for (int i = 0; i < 8; i++)
		EXPECT_TRUE(succeeds(racers[i]));
	ASSERT_EQ(0, sluice_chan_open(NAME, 0, &chan));
	EXPECT_EQ(8, stat_of(chan).length);
}

static void keep_creating(void)
{
	leave_root();
	for (;;) {
		sluice_chan *chan;

		if (!sluice_chan_create(NAME, 1, 8, 0, &chan))
			sluice_chan_free(chan);
	}
}

static void open_each_at_once(void)
{
	leave_root();
	for (int met = 0; met < 50 * soak(); met++) {
		sluice_chan *chan;
		int error;

		do
			error = sluice_chan_open(NAME, 0, &chan);
		while (error == -ENOENT);
		CHECK(!error && sluice_chan_mapped(chan));
		sluice_chan_free(chan);
		sluice_chan_unlink(NAME);
	}
}

/* A new node is root's for a moment. */
TEST(an_open_during_creation_has_the_owners_rights)
{
	pid_t maker;

	sluice_chan_unlink(NAME);
	maker = CHILD(keep_creating());
	EXPECT_TRUE(succeeds(CHILD(open_each_at_once())));
	slay(maker);
}

static void put_as_a_stranger(void)
{
	struct sluice_message message;
	sluice_chan *chan;
	int fd;

	CHECK(!setresgid(NOBODY, NOBODY, NOBODY) && !setresuid(NOBODY, NOBODY, NOBODY));
	CHECK(sluice_chan_unlink(NAME) == -EPERM);
	CHECK(!sluice_chan_open(NAME, 0, &chan));
	fd = sluice_chan_fd(chan);
	CHECK(ioctl(fd, SLUICE_IOC_RING) == -1 && errno == EACCES);
	CHECK(mmap(NULL, 1, PROT_NONE, MAP_SHARED, fd, getpagesize()) == MAP_FAILED);
	CHECK(take(chan, 0) == -EACCES && sluice_chan_reserve(chan, 8, &message, 0) == -EACCES);
	CHECK(!put(chan, 1, 0) && put(chan, 2, MS) == -ETIMEDOUT);
	CHECK(!sluice_chan_close(chan, "from outside"));
}

TEST(who_may_only_write_goes_through_the_kernel)
{
	sluice_chan *chan = new_named(1, 8, SLUICE_CHAN_MODE(0602)), *reader;
	long number;

	EXPECT_TRUE(succeeds(CHILD(put_as_a_stranger())));
	EXPECT_EQ(0, strcmp("from outside", stat_of(chan).reason));

	ASSERT_EQ(0, sluice_chan_open(NAME, SLUICE_CHAN_RDONLY, &reader));
	EXPECT_EQ(-EACCES, put(reader, 3, 0));
	EXPECT_EQ(-EACCES, sluice_chan_close(reader, NULL));
	EXPECT_EQ(8, sluice_chan_wait(reader, 0));
	EXPECT_EQ(8, sluice_chan_peek(reader, &number, 8, 0));
	EXPECT_EQ(1, take(reader, 0));
	EXPECT_EQ(-ECONNABORTED, take(reader, LONG));
}

TEST(a_bad_buffer_loses_nothing)
{
	size_t page = getpagesize();
	sluice_chan *chan = new_named(1, 4 * page, 0);
	char *pages = shared(2 * page);
	int fd = open(PATH, O_RDWR | O_NONBLOCK);

	mprotect(pages + page, page, PROT_NONE);
	EXPECT_TRUE(write(fd, pages, 2 * page) == -1 && errno == EFAULT);
	fill(pages, page, 1);
	EXPECT_EQ(0, sluice_chan_put(chan, pages, page, 0));
	EXPECT_TRUE(read(fd, pages + 100, page) == -1 && errno == EFAULT);
	EXPECT_EQ(page, read(fd, pages, page));
	EXPECT_EQ(1, verified(pages, page));
}

#define EXCHANGES 1500

static size_t size_of(long number)
{
	return 8 + number * number % 9000;
}

/* Odd numbers go through the device, and even ones through the mapping. */
static void put_both_ways(sluice_chan *chan)
{
	char message[9008];

	for (long n = 0; n < EXCHANGES; n++) {
		fill(message, size_of(n), n);
		CHECK(n % 2 ? write(sluice_chan_fd(chan), message, size_of(n)) == size_of(n) :
			      !sluice_chan_put(chan, message, size_of(n), LONG));
	}
}

TEST(the_device_and_the_mapping_are_one_channel)
{
	for (int capacity = 0; capacity < 6; capacity += 5) {
		sluice_chan *chan = new_named(capacity, 9008, 0);
		pid_t putter = CHILD(put_both_ways(chan));
		int fd = open(PATH, O_RDONLY);
		char message[9008];

		for (long n = 0; n < EXCHANGES; n++) {
			ASSERT_EQ(size_of(n), n % 3 ? read(fd, message, sizeof(message)) :
						      sluice_chan_take(chan, message, 9008, LONG));
			ASSERT_EQ(n, verified(message, size_of(n)));
		}
		EXPECT_TRUE(succeeds(putter));
	}
}

static struct io_uring_sqe *prepare(struct io_uring *uring, int op, int fd, long *number, int tag)
{
	struct io_uring_sqe *sqe = io_uring_get_sqe(uring);

	io_uring_prep_rw(op, sqe, fd, number, sizeof(*number), -1);
	sqe->user_data = tag;
	return sqe;
}

/* Submits, and waits for @count completions: results[] gets each under its tag. */
static void complete(struct io_uring *uring, int count, int *results)
{
	struct io_uring_cqe *cqe;

	io_uring_submit(uring);
	while (count--) {
		CHECK(!io_uring_wait_cqe(uring, &cqe));
		results[cqe->user_data] = cqe->res;
		io_uring_cqe_seen(uring, cqe);
	}
}

TEST(uring_reads_and_writes_wait)
{
	sluice_chan *chan = new_named(1, 8, 0);
	int fd = open(PATH, O_RDWR), results[3];
	long in[3], out = 7;
	struct io_uring uring;

	ASSERT_EQ(0, io_uring_queue_init(8, &uring, 0));
	for (int i = 0; i < 3; i++)
		prepare(&uring, IORING_OP_READ, fd, &in[i], i);
	io_uring_submit(&uring);
	for (int i = 1; i <= 3; i++) {
		put(chan, i, 0);
		complete(&uring, 1, results);
	}
	EXPECT_EQ(3 * 8, results[0] + results[1] + results[2]);
	EXPECT_EQ(1 + 2 + 3, in[0] + in[1] + in[2]);

	put(chan, 6, 0);
	prepare(&uring, IORING_OP_WRITE, fd, &out, 0);
	EXPECT_EQ(1, io_uring_submit(&uring));
	EXPECT_EQ(0, io_uring_cq_ready(&uring));
	EXPECT_EQ(6, take(chan, 0));
	complete(&uring, 1, results);
	EXPECT_EQ(7, take(chan, 0));

	prepare(&uring, IORING_OP_READ, fd, &in[0], 0);
	io_uring_submit(&uring);
	sluice_chan_close(chan, NULL);
	complete(&uring, 1, results);
	EXPECT_EQ(0, results[0]);
}

TEST(uring_cancels_and_times_out)
{
	struct __kernel_timespec soon = { .tv_nsec = 5 * MS };
	sluice_chan *chan = new_named(1, 8, 0);
	int fd = open(PATH, O_RDONLY), results[2];
	struct io_uring_sqe *sqe;
	struct io_uring uring;
	long number;

	ASSERT_EQ(0, io_uring_queue_init(8, &uring, 0));
	prepare(&uring, IORING_OP_READ, fd, &number, 0)->flags |= IOSQE_IO_LINK;
	sqe = io_uring_get_sqe(&uring);
	io_uring_prep_link_timeout(sqe, &soon, 0);
	sqe->user_data = 1;
	complete(&uring, 2, results);
	EXPECT_EQ(-ECANCELED, results[0]);
	EXPECT_EQ(-ETIME, results[1]);

	prepare(&uring, IORING_OP_READ, fd, &number, 0);
	io_uring_submit(&uring);
	sqe = io_uring_get_sqe(&uring);
	io_uring_prep_cancel64(sqe, 0, 0);
	sqe->user_data = 1;
	complete(&uring, 2, results);
	EXPECT_EQ(-ECANCELED, results[0]);

	put(chan, 1, 0);
	EXPECT_EQ(1, take(chan, 0));
}

TEST(uring_meets_a_waiting_taker)
{
	sluice_chan *chan = new_named(0, 8, 0);
	struct io_uring uring;
	long number = 4;
	int result;
	pid_t taker;

	ASSERT_EQ(0, io_uring_queue_init(8, &uring, 0));
	prepare(&uring, IORING_OP_WRITE, open(PATH, O_WRONLY), &number, 0);
	io_uring_submit(&uring);
	taker = CHILD(CHECK(take(chan, LONG) == 4));
	complete(&uring, 1, &result);
	EXPECT_EQ(8, result);
	EXPECT_TRUE(succeeds(taker));
}

TEST(a_participants_page_cannot_be_shared_or_grown)
{
	int fd = sluice_chan_fd(new_chan(1, 8)), page = getpagesize();
	void *own = mmap(NULL, 1, PROT_NONE, MAP_SHARED, fd, 5 * page), *elsewhere = shared(1);

	ASSERT_NE(MAP_FAILED, own);
	EXPECT_EQ(MAP_FAILED, mmap(NULL, 1, PROT_NONE, MAP_SHARED, fd, 0));
	EXPECT_EQ(MAP_FAILED, mremap(own, page, 2 * page, MREMAP_MAYMOVE));
	EXPECT_EQ(-1, madvise(own, page, MADV_DOFORK));
	own = mremap(own, page, page, MREMAP_MAYMOVE | MREMAP_FIXED, elsewhere);
	ioctl(fd, SLUICE_IOC_SETTLE);
	EXPECT_TRUE(mmap(NULL, 1, PROT_NONE, MAP_SHARED, fd, 5 * page) == MAP_FAILED &&
		    errno == EBUSY);
	munmap(own, page);
	ioctl(fd, SLUICE_IOC_SETTLE);
	EXPECT_NE(MAP_FAILED, mmap(NULL, 1, PROT_NONE, MAP_SHARED, fd, 5 * page));
}

/* Pure noise would stop at the first check, so most words are small enough to be believed. */
static void scribble(struct sluice_ring *ring, unsigned int *seed)
{
	uint32_t value = rand_r(seed) % 4 ? rand_r(seed) % 7 << (rand_r(seed) % 3 ? 0 : 15) :
					    rand_r(seed) * 2654435761U;
	uint32_t class = rand_r(seed) % ring->classes;
	uint64_t pool = ring->part_offset[SLUICE_PART_CLASS + class];
	uint64_t tables = ring->part_offset[SLUICE_PART_TABLES];
	const struct {
		uint64_t offset, size;
	} ranges[] = {
		{ 0, 160 },
		{ sizeof(*ring->header), 256 },
		{ ring->participants_offset, 256 },
		{ sluice_slot_offset(ring, rand_r(seed) % ring->slots), 16 },
		{ sluice_slot_offset(ring, rand_r(seed) % ring->slots), 16 },
		{ tables, 128 },
		{ tables + ring->calls_offset, 192 },
		{ pool, 16 },
		{ pool + ring->class[class].bitmap[rand_r(seed) % ring->class[class].depth], 8 },
		{ pool + ring->class[class].descriptors, 192 },
	}, *range = &ranges[rand_r(seed) % ARRAY_SIZE(ranges)];

	if (rand_r(seed) % 5)
		((uint32_t *)ring->header)[range->offset / 4 + rand_r(seed) % (range->size / 4)] =
			value;
	else
		ring->header->closed = 0;
}

static void use_every_way(sluice_chan *chan, int fd, size_t size, size_t max_size)
{
	struct pollfd poller = { .fd = fd, .events = POLLIN | POLLOUT };
	struct sluice_chan_counters counters = { sizeof(counters) };
	struct sluice_message message;
	struct sluice_chan_stat stat;
	char buffer[6000] = {};

	CHECK(write(fd, buffer, size) <= (ssize_t)size);
	CHECK(poll(&poller, 1, 0) >= 0);
	CHECK(read(fd, buffer, size) <= (ssize_t)size);
	CHECK(!sluice_chan_stat(chan, &stat) && stat.max_size == max_size);
	CHECK(!sluice_chan_counters(chan, &counters));
	CHECK(sluice_chan_put(chan, buffer, size, 0) <= 0);
	if (size % 2 && !sluice_chan_acquire(chan, &message, 0)) {
		CHECK(message.size <= max_size);
		sluice_chan_requeue(chan, &message);
	}
	CHECK(sluice_chan_take(chan, buffer, sizeof(buffer), 0) <= (ssize_t)max_size);
}

static void keep_scribbling(struct sluice_ring *ring, unsigned int seed)
{
	for (;;) {
		for (int i = 0; i < 1000; i++)
			scribble(ring, &seed);
		if (rand_r(&seed) % 16 == 0)
			madvise(ring->header, ring->bytes, MADV_REMOVE);
		usleep(100);
	}
}

TEST(scribbling_breaks_only_that_channel)
{
	static const struct sluice_shape shapes[] = { { 3, 40 },
						      { 100, 6000 },
						      { 4, 5000, SLUICE_CHAN_STREAM },
						      { 0, 100 },
						      { 4, 5000, SLUICE_CHAN_BROADCAST } };
	sluice_chan *neighbour = new_chan(100, 8);

	for (int i = 0; i < 100; i++)
		put(neighbour, i, 0);
	for (unsigned int round = 0; round < 10 * soak(); round++) {
		const struct sluice_shape *shape = &shapes[round % 5];
		sluice_chan *chan = new_named(shape->capacity, shape->max_size, shape->flags);
		int fd = open(PATH, O_RDWR | O_NONBLOCK);
		unsigned int seed = round;
		pid_t sleeper =
			CHILD(sluice_chan_bind(chan); sluice_chan_wait(chan, 0);
			      CHECK(read(open(PATH, O_RDONLY), shared(6000), 6000) <= 6000));
		pid_t vandal = CHILD(round / 5 % 2 ? keep_scribbling(&chan->link.ring, seed) :
						     (void)0);
		int64_t end = sluice_now() + 5000 * MS;

		for (int i = 0; i < (shape->capacity ? 40 : 10) && sluice_now() < end; i++) {
			/* Each call on a ring that is past hope takes long to find that out. */
			if (sluice_chan_wait(chan, 0) == -EUCLEAN && i % 2)
				memset(chan->link.ring.header->cursors, 0,
				       chan->link.ring.areas_offset -
					       sizeof(*chan->link.ring.header));
			scribble(&chan->link.ring, &seed);
			use_every_way(chan, fd, rand_r(&seed) % shape->max_size, shape->max_size);
		}
		slay(sleeper);
		slay(vandal);
		close(fd);
		sluice_chan_free(chan);
	}
	for (int i = 0; i < 100; i++)
		EXPECT_EQ(i, take(neighbour, 0));
	sluice_chan_unlink(NAME);
}

TEST(only_a_sealed_memfd_is_accepted)
{
	struct sluice_ioc_create request = { { 1, 8, 0, 1, 1 } };
	const uint64_t magic = SLUICE_RING_MAGIC;
	int control = sluice_control();

	request.memfd = control;
	EXPECT_TRUE(ioctl(control, SLUICE_IOC_CREATE, &request) == -1 && errno == EINVAL);
	request.memfd = memfd_create("unsealed", 0);
	EXPECT_EQ(0, ftruncate(request.memfd, 1 << 20));
	EXPECT_TRUE(ioctl(control, SLUICE_IOC_CREATE, &request) == -1 && errno == EINVAL);
	request.memfd = sluice_region_create("small", 4096);
	EXPECT_TRUE(ioctl(control, SLUICE_IOC_CREATE, &request) == -1 && errno == EINVAL);

	/* Pages from fallocate() hold what they last held until someone clears them. */
	request.memfd = sluice_region_create("allocated", 1 << 20);
	EXPECT_EQ(0, fallocate(request.memfd, 0, 0, 1 << 20));
	EXPECT_EQ(8, pwrite(request.memfd, "slring1", 8, 0));
	EXPECT_TRUE(ioctl(control, SLUICE_IOC_CREATE, &request) == -1 && errno == EPROTONOSUPPORT);
	EXPECT_EQ(8, pwrite(request.memfd, &magic, 8, 0));
	request.name[9] = 'x';
	EXPECT_TRUE(ioctl(control, SLUICE_IOC_CREATE, &request) == -1 && errno == EINVAL);
	request.name[9] = 0;
	EXPECT_EQ(1, write(ioctl(control, SLUICE_IOC_CREATE, &request), "x", 1));
}

TEST_HARNESS_MAIN
