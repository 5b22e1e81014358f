// SPDX-License-Identifier: MIT
/* With no module: processes that have lost their descriptors, their root or their limits. */
#include <poll.h>
#include <sched.h>
#include <sys/resource.h>

#include "chan/helpers.h"
#include "os/presence.h"

/* Far more than the stack of one of the library's threads. */
__thread char thread_local_data[1 << 20];

static pid_t bound_child(sluice_chan *chan)
{
	pid_t child = CHILD(CHECK(!sluice_chan_bind(chan) && !put(chan, 1, 0)); pause());

	CHECK(take(chan, LONG) == 1);
	return child;
}

static pid_t reserving_child(sluice_chan *chan)
{
	bool *reserved = shared(sizeof(*reserved));
	struct sluice_message message;
	pid_t child = CHILD(CHECK(!sluice_chan_reserve(chan, 8, &message, 0)); *reserved = true;
			    pause());

	CHECK(EVENTUALLY(__atomic_load_n(reserved, __ATOMIC_SEQ_CST)));
	return child;
}

static void repair_after(void (*restrict_self)(void))
{
	sluice_chan *failing = new_chan(4, sizeof(long)), *blocked = new_chan(4, sizeof(long));
	pid_t bound = bound_child(failing), reserving = reserving_child(blocked);

	CHECK(!put(blocked, 2, 0));
	restrict_self();
	slay(bound);
	slay(reserving);
	CHECK(take(failing, LONG) == -EOWNERDEAD);
	CHECK(take(blocked, LONG) == 2);
}

static void use_up_descriptors(void)
{
	CHECK(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 64, 64 }));
	while (dup(STDERR_FILENO) >= 0)
		;
}

static bool may_change_root(void)
{
	return !geteuid() || !unshare(CLONE_NEWUSER);
}

/* To a folder that is empty, as it has been removed. */
static void change_root(void)
{
	char folder[] = "/tmp/sluice-root-XXXXXX";

	CHECK(mkdtemp(folder) && !chdir(folder) && !rmdir(folder) && !chroot("."));
}

TEST(a_survivor_at_its_descriptor_limit_repairs)
{
	repair_after(use_up_descriptors);
}

TEST(a_survivor_repairs_after_chroot)
{
	if (!may_change_root())
		SKIP(return, "chroot needs root or a user namespace");
	repair_after(change_root);
}

TEST(a_missing_proc_is_named)
{
	sluice_chan *chan = new_chan(4, sizeof(long));

	if (!may_change_root())
		SKIP(return, "chroot needs root or a user namespace");
	ASSERT_TRUE(succeeds(
		CHILD(change_root(); CHECK(strstr(sluice_strerror(put(chan, 1, 0)), "/proc")))));
}

static void reuse_descriptors(void)
{
	closefrom(3);
	for (int i = 0; i < 16; i++)
		CHECK(memfd_create("log", 0) >= 0);
}

TEST(a_child_that_has_closed_the_descriptor_cannot_join)
{
	sluice_chan *chan = new_chan(4, sizeof(long));
	pid_t child = CHILD({
		reuse_descriptors();
		CHECK(put(chan, 1, 0) == -EBADF);
		sluice_chan_free(chan);
		for (int fd = 3; fd < 19; fd++)
			CHECK(fcntl(fd, F_GETFD) >= 0);
	});

	ASSERT_TRUE(succeeds(child));
}

TEST(one_that_closes_it_later_is_not_taken_for_dead_nor_takes_others_for_dead)
{
	sluice_chan *chan = new_chan(4, sizeof(long));
	int *step = shared(sizeof(*step));
	pid_t child;

	ASSERT_EQ(0, sluice_chan_bind(chan));
	child = CHILD({
		CHECK(!sluice_chan_bind(chan));
		reuse_descriptors();
		CHECK(take(chan, LONG) == -EBADF);
		__atomic_store_n(step, 1, __ATOMIC_SEQ_CST);
		pause();
	});
	ASSERT_TRUE(EVENTUALLY(__atomic_load_n(step, __ATOMIC_SEQ_CST)));
	EXPECT_EQ(-ETIMEDOUT, take(chan, 100 * MS));
	slay(child);
	EXPECT_EQ(-EOWNERDEAD, take(chan, LONG));
}

TEST(a_descriptor_to_poll_works_with_much_thread_local_data)
{
	sluice_chan *chan = new_chan(4, sizeof(long));
	struct pollfd readable = { .fd = sluice_chan_fd(chan), .events = POLLIN };

	thread_local_data[0] = 1;
	ASSERT_GE(readable.fd, 0);
	ASSERT_TRUE(succeeds(CHILD(CHECK(!put(chan, 1, 0)))));
	EXPECT_EQ(1, poll(&readable, 1, LONG / MS));
}

TEST(a_limit_on_file_size_is_an_error)
{
	sluice_chan *chan;
	sluice_cond *cond;
	void *memory;
	pid_t child = CHILD({
		CHECK(!setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 4096, 4096 }));
		CHECK(sluice_chan_create(NULL, 1024, 4096, 0, &chan) == -EFBIG);
		CHECK(sluice_cond_create(0, &cond) == -EFBIG);
		CHECK(sluice_alloc(1 << 20, &memory) == -EFBIG);
	});

	ASSERT_TRUE(succeeds(child));
	EXPECT_NE(NULL, strstr(sluice_strerror(-EFBIG), "ulimit -f"));
}

static void stop_in_repair(void *context, unsigned int number)
{
	raise(SIGSTOP);
}

static void count_repair(void *count, unsigned int number)
{
	++*(int *)count;
}

TEST(a_stopped_repairer_keeps_out_only_newcomers)
{
	struct sluice_file file;
	int repairs = 0;
	pid_t child;
	void *token;

	ASSERT_EQ(0, sluice_file_init(&file, memfd_create("region", 0)));
	child = CHILD(sluice_presence_if_dead(&file, 5, stop_in_repair, NULL));
	ASSERT_EQ(child, waitpid(child, NULL, WUNTRACED));
	EXPECT_EQ(0, sluice_presence_if_dead(&file, 5, count_repair, &repairs));
	EXPECT_EQ(-EBUSY, sluice_presence_claim(&file, 5, &token));
	slay(child);
	EXPECT_EQ(0, sluice_presence_claim(&file, 5, &token));
	EXPECT_EQ(1, sluice_presence_if_dead(&file, 5, count_repair, &repairs));
	EXPECT_EQ(1, repairs);
}

#define NAMESPACES (CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWNET)

/* As the first process of its own namespaces, until the pipe @alive is closed. */
static void claim_in_container(const char *path, int alive)
{
	struct sluice_file file;
	void *token;
	char byte;

	CHECK(!sluice_file_init(&file, open(path, O_RDWR)));
	CHECK(!sluice_presence_claim(&file, 7, &token) && !read(alive, &byte, 1));
}

static void run_container(const char *path, int alive)
{
	CHECK(!unshare(NAMESPACES) && succeeds(CHILD(claim_in_container(path, alive))));
}

TEST(presence_crosses_namespaces)
{
	char path[] = "/dev/shm/sluice-presence-XXXXXX";
	struct sluice_file file;
	int alive[2];
	pid_t child;

	if (!succeeds(CHILD(_exit(!!unshare(NAMESPACES)))))
		SKIP(return, "no user namespaces");
	ASSERT_EQ(0, sluice_file_init(&file, mkstemp(path)));
	ASSERT_EQ(0, pipe(alive));
	child = CHILD(close(alive[1]); run_container(path, alive[0]));
	EXPECT_TRUE(EVENTUALLY(sluice_presence_held(&file, 7) == 1));
	unlink(path);
	close(alive[1]);
	ASSERT_TRUE(succeeds(child));
	EXPECT_EQ(0, sluice_presence_held(&file, 7));
}

TEST_HARNESS_MAIN
