// SPDX-License-Identifier: MIT
/*
 * Rounds of load, stress and unload. Alice's processes are killed at random and CPUs come and go,
 * while Bob checks every message and every sum that he gets.
 */
#include <sched.h>

#include "chaos.h"
#include "module.h"

#define ROUNDS 5
#define KILLS 8 /* in each round */
#define WORDS 4096
#define TASKS 8

struct progress {
	unsigned long messages, sums, hotplugs;
	bool stop;
	struct chaos_tally tallies[CHAOS_MAX_MOVES];
};

static volatile struct progress *progress;

static sluice_chan *open_traffic(unsigned int flags)
{
	sluice_chan *chan;

	CHECK(EVENTUALLY(!sluice_chan_open("traffic", flags, &chan)));
	return chan;
}

/* Each message is one byte repeated, and its length follows from that byte. */
static void put_messages(unsigned int flags)
{
	sluice_chan *chan = open_traffic(flags);
	unsigned char message[256];

	for (unsigned char n = 0;; n++)
		CHECK(!sluice_chan_put(chan, memset(message, n, n + 1), n + 1, SLUICE_FOREVER));
}

static void take_messages(sluice_chan *chan, volatile unsigned long *count)
{
	unsigned char message[256];

	while (!progress->stop) {
		ssize_t size = sluice_chan_take(chan, message, sizeof(message), 20 * MS);

		if (size == -ETIMEDOUT)
			continue;
		CHECK(size == message[0] + 1 && !memcmp(message, message + 1, size - 1));
		++*count;
	}
}

/* A chain of additions, which must each happen once, also if its CPU goes offline meanwhile. */
static void add_up(volatile unsigned long *count)
{
	static uint32_t words[2][WORDS];
	struct sluice_task tasks[TASKS];
	uint64_t after[TASKS];
	sluice_queue *queue;
	int buffer;

	/* On the user's own queue, the random commands would cancel these tasks. */
	CHECK(EVENTUALLY(!sluice_queue_open(SLUICE_QUEUE_PRIVATE, &queue)));
	buffer = sluice_queue_add_buffer(queue, words, sizeof(words));
	for (int i = 0; i < WORDS; i++)
		words[1][i] = i;
	for (int i = 0; i < TASKS; i++) {
		after[i] = SLUICE_IN_BATCH(i - 1);
		tasks[i] = (struct sluice_task){
			.kind = SLUICE_TASK_REDUCE,
			.after = &after[i],
			.nr_after = i > 0,
			.reduce = { { buffer },
				    { buffer },
				    { buffer, sizeof(words[0]) },
				    WORDS,
				    SLUICE_U32,
				    SLUICE_SUM },
		};
	}
	for (uint32_t n = TASKS; !progress->stop; n += TASKS, ++*count) {
		CHECK(!sluice_queue_run(queue, tasks, TASKS, NULL, LONG));
		for (uint32_t i = 0; i < WORDS; i++)
			CHECK(words[0][i] == n * i);
	}
}

static void be_victim(int role, unsigned int seed)
{
	unsigned long count;

	become(ALICE);
	if (role < 2)
		put_messages(role ? SLUICE_CHAN_WRONLY : 0);
	else if (role == 2)
		take_messages(open_traffic(seed % 2 ? SLUICE_CHAN_RDONLY : 0), &count);
	else if (role == 3)
		add_up(&count);
	else
		chaos_run(seed, -1, (void *)progress->tallies);
	pause();
}

#define ROLES 5

static void receive(void)
{
	sluice_chan *chan;

	become(BOB);
	CHECK(!sluice_chan_create("traffic", 16, 256, SLUICE_CHAN_MODE(0660), &chan));
	take_messages(chan, &progress->messages);
}

static void set_online(int cpu, bool online)
{
	char path[64];

	snprintf(path, sizeof(path), "/sys/devices/system/cpu/cpu%d/online", cpu);
	CHECK(EVENTUALLY(put_text(path, online ? "1" : "0")));
}

static void plug_cpus(void)
{
	int cpus = sysconf(_SC_NPROCESSORS_CONF);

	do {
		int cpu = 1 + random() % (cpus - 1);

		set_online(cpu, false);
		usleep(random() % 20000);
		set_online(cpu, true);
		progress->hotplugs++;
	} while (!progress->stop);
}

/* One that had ended by itself has found a fault. */
static void kill_victim(pid_t pid)
{
	int status;

	CHECK(!kill(pid, SIGKILL) && waitpid(pid, &status, 0) == pid);
	CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}

static void stress(void)
{
	pid_t victims[ROLES], others[] = {
		CHILD(receive()),
		CHILD(become(BOB), add_up(&progress->sums)),
		CHILD(plug_cpus()),
	};

	for (int role = 0; role < ROLES; role++)
		victims[role] = CHILD(be_victim(role, random()));
	for (int i = 0; i < KILLS; i++) {
		unsigned long messages = progress->messages, sums = progress->sums;
		int role = random() % ROLES;

		usleep(random() % 40000);
		CHECK(EVENTUALLY(progress->messages > messages && progress->sums > sums));
		kill_victim(victims[role]);
		victims[role] = CHILD(be_victim(role, random()));
	}
	progress->stop = true;
	for (int role = 0; role < ROLES; role++)
		kill_victim(victims[role]);
	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		CHECK(succeeds(others[i]));
	progress->stop = false;
}

TEST(load_stress_and_unload)
{
	int rounds = ROUNDS * soak();

	if (sysconf(_SC_NPROCESSORS_CONF) < 2)
		SKIP(return, "hotplug needs a second CPU");
	progress = shared(sizeof(*progress));
	srandom(atoi(getenv("SLUICE_SEED") ?: "1"));
	for (int round = 1; round <= rounds; round++) {
		stress();
		ASSERT_TRUE(reloads())
		TH_LOG("round %d", round);
	}
	printf("# %d rounds, %d kills, %lu hotplugs, %lu messages, %lu sums\n", rounds,
	       rounds * (KILLS + ROLES), progress->hotplugs, progress->messages, progress->sums);
}

TEST_HARNESS_MAIN
