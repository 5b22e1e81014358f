// SPDX-License-Identifier: MIT
/*
 * Kill or stop a participant at every instruction of put, take and close, while a bystander sleeps on the
 * other side. Random kills almost never land in the few instructions where a wake-up can be lost.
 */
#include <pthread.h>
#include <sys/param.h>

#include "stepper.h"

#if CAN_STEP

#define SIZE 200
/* Trials are staged by the batch, and then checked: each may take a tick. */
#define BATCH 100
#define PENDING 1

struct trial {
	sluice_chan *chan;
	pthread_t thread;
	pid_t tid, victim;
	long result; /* the bystander's: PENDING, a message's number, 0 after a put, or an error */
};

struct scenario {
	int capacity;
	bool full;
	bool bystander_puts;
	void (*act)(sluice_chan *chan);
	void (*check)(struct trial *trial);
};

enum {
	OLD = 10,
	VICTIMS,
	BYSTANDERS,
	LATE
};

static char victims_message[SIZE];

static int put_whole(sluice_chan *chan, long number, int64_t timeout)
{
	char message[SIZE];

	fill(message, SIZE, number);
	return sluice_chan_put(chan, message, SIZE, timeout);
}

static long take_whole(sluice_chan *chan, int64_t timeout)
{
	char message[SIZE];
	ssize_t size = sluice_chan_take(chan, message, SIZE, timeout);

	CHECK(size < 0 || size == SIZE);
	return size < 0 ? size : verified(message, SIZE);
}

static long result_of(struct trial *trial)
{
	return __atomic_load_n(&trial->result, __ATOMIC_ACQUIRE);
}

static bool done(struct trial *trial)
{
	return result_of(trial) != PENDING;
}

static long final_result(struct trial *trial)
{
	CHECK(EVENTUALLY(done(trial)));
	return result_of(trial);
}

/* Looking at the channel's state wakes no sleeper, so a wake-up that was lost stays lost. */
static void expect_woken_unless(struct trial *trial, size_t length, bool open)
{
	int64_t end = sluice_now() + patience();
	struct sluice_chan_stat stat = stat_of(trial->chan);

	if (stat.length == length && !stat.closed == open)
		return;
	while (!done(trial) && sluice_now() < end)
		usleep(200);
	if (!done(trial)) {
		fprintf(stderr, "# a wake-up was lost\n");
		abort();
	}
}

static void act_put(sluice_chan *chan)
{
	sluice_chan_put(chan, victims_message, SIZE, 0);
}

static void check_put(struct trial *trial)
{
	expect_woken_unless(trial, 0, true);
	CHECK(!put_whole(trial->chan, LATE, patience()));
	if (final_result(trial) == VICTIMS)
		CHECK(take_whole(trial->chan, LONG) == LATE);
	else
		CHECK(result_of(trial) == LATE);
}

static void act_take(sluice_chan *chan)
{
	sluice_chan_take(chan, victims_message, SIZE, 0);
}

static void check_take(struct trial *trial)
{
	long number;

	expect_woken_unless(trial, 1, true);
	number = take_whole(trial->chan, LONG);
	CHECK((number == OLD ? take_whole(trial->chan, LONG) : number) == BYSTANDERS);
	CHECK(!final_result(trial));
}

static void check_rendezvous(struct trial *trial)
{
	long number = take_whole(trial->chan, 0);

	CHECK(number == BYSTANDERS || number == -EAGAIN);
	CHECK(!final_result(trial));
}

static void act_close(sluice_chan *chan)
{
	sluice_chan_close(chan, "the whole reason");
}

static void check_close(struct trial *trial)
{
	struct sluice_chan_stat stat;

	expect_woken_unless(trial, 0, true);
	sluice_chan_close(trial->chan, NULL);
	stat = stat_of(trial->chan);
	CHECK(final_result(trial) == stat.closed);
	CHECK(!strcmp(stat.reason, stat.closed == -EPIPE ? "" : "the whole reason"));
}

static const struct scenario *scenario;

static void *stand_by(void *arg)
{
	struct trial *trial = arg;

	__atomic_store_n(&trial->tid, gettid(), __ATOMIC_RELEASE);
	__atomic_store_n(&trial->result,
			 scenario->bystander_puts ?
				 put_whole(trial->chan, BYSTANDERS, SLUICE_FOREVER) :
				 take_whole(trial->chan, SLUICE_FOREVER),
			 __ATOMIC_RELEASE);
	return NULL;
}

/* Returns the victim, stopped before its first instruction. */
static pid_t set_up(struct trial *trial)
{
	pthread_attr_t small;

	*trial = (struct trial){ new_chan(scenario->capacity, SIZE), .result = PENDING };
	if (scenario->full)
		put_whole(trial->chan, OLD, 0);
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 1 << 17);
	CHECK(!pthread_create(&trial->thread, &small, stand_by, trial));
	CHECK(EVENTUALLY(__atomic_load_n(&trial->tid, __ATOMIC_ACQUIRE)));
	asleep(trial->tid);
	trial->victim = halted_before(scenario->act, trial->chan);
	return trial->victim;
}

static int record_path(unsigned long *path)
{
	struct trial trial;
	pid_t victim = set_up(&trial);
	int steps = record_steps(victim, path);

	slay(victim);
	scenario->check(&trial);
	pthread_join(trial.thread, NULL);
	return steps;
}

/* The emulator has time only for kills, and at some of the steps, except in a soak. */
static bool hurried(void)
{
	return getenv("SLUICE_VM") && soak() == 1;
}

static int halt_at_every_step(const struct scenario *chosen, bool kills)
{
	static unsigned long path[MAX_STEPS];
	int stride = hurried() ? 5 : 1, steps;
	struct trial trials[BATCH];

	scenario = chosen;
	fill(victims_message, SIZE, VICTIMS);
	steps = record_path(path);

	for (int first = 0; first < steps; first += BATCH * stride) {
		int count = MIN((steps - first) / stride, BATCH);

		for (int i = 0; i < count; i++) {
			pid_t victim = set_up(&trials[i]);

			run_to(victim, path, first + i * stride);
			if (kills)
				slay(victim);
		}
		for (int i = 0; i < count; i++) {
			scenario->check(&trials[i]);
			CHECK(take_whole(trials[i].chan, 0) < 0);
			pthread_join(trials[i].thread, NULL);
			if (!kills)
				slay(trials[i].victim);
			sluice_chan_free(trials[i].chan);
		}
	}
	printf("# %s at %d of %d instructions\n", kills ? "killed" : "stopped", steps / stride,
	       steps);
	return steps;
}

static int at_every_step(const struct scenario *chosen)
{
	if (!hurried())
		halt_at_every_step(chosen, false);
	return halt_at_every_step(chosen, true);
}

TEST(in_put)
{
	EXPECT_GT(at_every_step(&(struct scenario){ 1, false, false, act_put, check_put }), 50);
}

TEST(in_take)
{
	EXPECT_GT(at_every_step(&(struct scenario){ 1, true, true, act_take, check_take }), 50);
}

TEST(in_take_at_a_rendezvous)
{
	EXPECT_GT(at_every_step(&(struct scenario){ 0, false, true, act_take, check_rendezvous }),
		  50);
}

TEST(in_close)
{
	EXPECT_GT(at_every_step(&(struct scenario){ 1, false, false, act_close, check_close }), 50);
}

#endif

TEST_HARNESS_MAIN
