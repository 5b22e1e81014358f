// SPDX-License-Identifier: MIT
/* Joining groups, and how they fail. */
#include <sched.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>

#include "ranks.h"

#define BRIEFLY 100000000
#define NOBODY 65534
#define LARGE (1UL << 18)

static uint32_t data[LARGE];
static unsigned int trial; /* of the test that the ranks are running */

static void join_expecting(const char *name, unsigned int ranks, unsigned int rank, int64_t timeout,
			   int error)
{
	sluice_group *group;

	if (forked())
		return;
	CHECK(sluice_group_join(name, ranks, rank, timeout, &group) == error);
	_exit(0);
}

TEST(join_checks_its_arguments)
{
	char name[66] = { [0 ... 64] = 'x' };
	sluice_group *group;

	EXPECT_EQ(-EINVAL, sluice_group_join("", 1, 0, 0, &group));
	EXPECT_EQ(-EINVAL, sluice_group_join("x", 2, 2, 0, &group));
	EXPECT_EQ(-EINVAL, sluice_group_join("x", SLUICE_MAX_RANKS + 1, 0, 0, &group));
	EXPECT_EQ(-ENAMETOOLONG, sluice_group_join(name, 1, 0, 0, &group));
	EXPECT_EQ(-ETIMEDOUT, sluice_group_join(new_name(), 2, 0, 1000000, &group));
	EXPECT_EQ(-ETIMEDOUT, sluice_group_join(new_name(), 2, 1, 1000000, &group));
}

TEST(joiners_disagree_on_the_size)
{
	const char *name = new_name();

	join_expecting(name, 2, 0, LONG_ENOUGH, -EINVAL);
	join_expecting(name, 3, 1, LONG_ENOUGH, -EINVAL);
	EXPECT_EQ(0, failures());
}

TEST(a_rank_is_taken_once)
{
	const char *name = new_name();
	sluice_group *group;
	int status;

	join_expecting(name, 3, 0, LONG_ENOUGH, 0);
	for (int i = 0; i < 2; i++)
		if (!forked())
			_exit(-sluice_group_join(name, 3, 1, LONG_ENOUGH, &group));
	wait(&status);
	EXPECT_EQ(EADDRINUSE, WEXITSTATUS(status));
	join_expecting(name, 3, 2, LONG_ENOUGH, 0);
	EXPECT_EQ(0, failures());
}

static int count_entries(const char *command)
{
	FILE *output = popen(command, "r");
	int count = -1;

	CHECK(output && fscanf(output, "%d", &count) == 1);
	pclose(output);
	return count;
}

static int mappings_and_descriptors(void)
{
	return count_entries("(ls -l /proc/$PPID/fd; cat /proc/$PPID/maps) | grep -c sluice-");
}

TEST(a_name_can_be_reused_at_once_and_leaves_nothing)
{
	const char *name = new_name();
	unsigned int rank = !forked();

	for (int i = 0; i < 50; i++) {
		void *buffer = shared_buffer(sizeof(data));
		sluice_group *group;

		CHECK(!sluice_group_join(name, 2, rank, LONG_ENOUGH, &group));
		CHECK(!sum_u32(group, buffer, buffer, 20000));
		sluice_group_free(group);
		sluice_free(buffer);
	}
	CHECK(mappings_and_descriptors() == 0);
	if (rank)
		_exit(0);
	EXPECT_EQ(0, failures());
}

/* A socket, of another user, at the address of root's group @name. */
static int strangers_socket(const char *name, struct sockaddr_un *address, socklen_t *size)
{
	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	*size = sizeof(sa_family_t) + 1 + sprintf(address->sun_path + 1, "sluice/group/0/%s", name);
	CHECK(!setuid(NOBODY));
	return socket(AF_UNIX, SOCK_STREAM, 0);
}

TEST(another_user_gets_nothing_from_a_host)
{
	const char *name = new_name();
	struct sockaddr_un address;
	socklen_t size;
	int status;

	if (geteuid())
		SKIP(return, "needs root, to be two users");
	join_expecting(name, 2, 0, LONG_ENOUGH, 0);
	if (!forked()) {
		int fd = strangers_socket(name, &address, &size);

		while (connect(fd, (struct sockaddr *)&address, size))
			usleep(1000);
		_exit(read(fd, data, 8) != 0);
	}
	wait(&status);
	EXPECT_EQ(0, status);
	join_expecting(name, 2, 1, LONG_ENOUGH, 0);
	EXPECT_EQ(0, failures());
}

TEST(another_user_cannot_pose_as_the_host)
{
	const char *name = new_name();
	struct sockaddr_un address;
	socklen_t size;

	if (geteuid())
		SKIP(return, "needs root, to be two users");
	if (!forked()) {
		int fd = strangers_socket(name, &address, &size);

		CHECK(!bind(fd, (struct sockaddr *)&address, size) && !listen(fd, 1));
		_exit(read(accept(fd, NULL, NULL), data, 1) != 0);
	}
	join_expecting(name, 2, 1, LONG_ENOUGH, -EACCES);
	EXPECT_EQ(0, failures());
}

#define NR_DISAGREEMENTS 9

static int odd_call(sluice_group *group, size_t count)
{
	switch (trial % NR_DISAGREEMENTS) {
	case 0:
		return sum_u32(group, data, data, count - 1);
	case 1:
		return sum_u32(group, data, data, count == LARGE ? 1 : LARGE);
	case 2:
		return sum_u32(group, data, data, 0);
	case 3:
		return sluice_allreduce(group, data, data, count, SLUICE_F32, SLUICE_SUM, -1);
	case 4:
		return sluice_allreduce(group, data, data, count, SLUICE_U32, SLUICE_MAX, -1);
	case 5:
		return sluice_allreduce(group, data, data, count, SLUICE_F32, SLUICE_XOR, -1);
	case 6:
		return sum_u32(group, NULL, data, count);
	case 7:
		return sluice_barrier(group, -1);
	default:
		sluice_group_set_algo(group, SLUICE_ALGO_RING);
		return sum_u32(group, data, data, count);
	}
}

static void disagree(sluice_group *group, unsigned int rank, unsigned int ranks)
{
	static const size_t counts[] = { 2, 100, LARGE };
	size_t count = counts[trial / NR_DISAGREEMENTS];
	bool odd = rank == trial % ranks;

	CHECK((odd ? odd_call(group, count) : sum_u32(group, data, data, count)) == -EINVAL);
	CHECK(sluice_barrier(group, LONG_ENOUGH) == -EINVAL);
}

TEST(ranks_that_disagree_get_an_error)
{
	for (trial = 0; trial < 3 * NR_DISAGREEMENTS; trial++)
		EXPECT_EQ(0, run_ranks(2, disagree) + run_ranks(3, disagree) +
				     run_ranks(11, disagree));
}

static void die_now(int signal)
{
	raise(SIGKILL);
}

/* The victim dies at any point of any algorithm, and leaves a child with its descriptors. */
static void lose_a_rank(sluice_group *group, unsigned int rank, unsigned int ranks)
{
	int error;

	sluice_group_set_algo(group, trial % SLUICE_NR_ALGOS);
	CHECK(!sluice_barrier(group, LONG_ENOUGH));
	if (rank == trial % ranks) {
		if (!fork()) {
			CHECK(sluice_barrier(group, 0) == -EPERM);
			_exit(usleep(300000));
		}
		signal(SIGALRM, die_now);
		ualarm(100 + 370 * trial, 0);
	}
	do
		error = sum_u32(group, data, data, trial % 2 ? 5 : LARGE);
	while (!error);
	CHECK(error == -EOWNERDEAD);
}

TEST(a_killed_rank_gives_the_others_an_error)
{
	static const unsigned int sizes[] = { 2, 3, 10 };

	for (trial = 0; trial < 2 * SLUICE_NR_ALGOS; trial++)
		EXPECT_EQ(1, run_ranks(sizes[trial % ARRAY_SIZE(sizes)], lose_a_rank));
	EXPECT_EQ(0, count_entries("ls /dev/shm | grep -c sluice-group"));
}

static int hold[2]; /* a pipe that ranks 0 and 1 write to when they are done */

static void wait_for_absentee(sluice_group *group, unsigned int rank, unsigned int ranks)
{
	if (rank == 2) {
		CHECK(read(hold[0], data, 1) == 1 && read(hold[0], data, 1) == 1);
		return;
	}
	CHECK(sluice_barrier(group, rank ? SLUICE_FOREVER : BRIEFLY) == -ETIMEDOUT);
	CHECK(write(hold[1], "", 1) == 1);
}

TEST(one_timeout_ends_the_group)
{
	ASSERT_EQ(0, pipe(hold));
	EXPECT_EQ(0, run_ranks(3, wait_for_absentee));
}

static double cpu_seconds(void)
{
	return (double)clock() / CLOCKS_PER_SEC;
}

static void wait_for_stopped(sluice_group *group, unsigned int rank, unsigned int ranks)
{
	double before = cpu_seconds();
	pid_t self = getpid();

	if (rank == 0 && !fork()) {
		kill(self, SIGSTOP);
		usleep(600000);
		_exit(kill(self, SIGCONT));
	}
	CHECK(rank || !failures());
	CHECK(!sum_u32(group, data, data, 100));
	CHECK(rank == 0 || cpu_seconds() - before < 0.1);
}

TEST(a_stopped_rank_is_not_dead_and_the_rest_sleep)
{
	confine_to_cpu(sched_getcpu());
	EXPECT_EQ(0, run_ranks(4, wait_for_stopped));
}

static int shared_kib(void)
{
	return count_entries("awk '/^Pss_Shmem/ { print $2 }' /proc/$PPID/smaps_rollup");
}

static void measure_memory(sluice_group *group, unsigned int rank, unsigned int ranks)
{
	static uint32_t vector[8 * LARGE];
	size_t block = ARRAY_SIZE(vector) / ranks;

	CHECK(!sum_u32(group, vector, vector, ARRAY_SIZE(vector)));
	CHECK(!sluice_allgather(group, vector + rank * block, vector, 4 * block, LONG_ENOUGH));
	CHECK(!sluice_broadcast(group, vector, sizeof(vector), 1, LONG_ENOUGH));
	CHECK(shared_kib() < 4096);
	CHECK(!sluice_barrier(group, LONG_ENOUGH));
}

TEST(a_rank_uses_under_4_mib)
{
	EXPECT_EQ(0, run_ranks(2, measure_memory) + run_ranks(8, measure_memory) +
			     run_ranks(16, measure_memory));
}

static void free_one(sluice_group *group, unsigned int rank, unsigned int ranks)
{
	void *kept = shared_buffer(sizeof(data)), *freed = shared_buffer(sizeof(data));
	int before;

	CHECK(!sum_u32(group, kept, freed, LARGE));
	before = mappings_and_descriptors();
	sluice_free(freed);
	CHECK(!sum_u32(group, kept, kept, LARGE));
	/* Its own descriptor and mapping, and its mapping of the peer's. */
	CHECK(mappings_and_descriptors() == before - 3);
}

TEST(peers_let_go_of_a_freed_buffer)
{
	EXPECT_EQ(0, run_ranks(2, free_one));
}

TEST_HARNESS_MAIN
