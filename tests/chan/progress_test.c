// SPDX-License-Identifier: MIT
/*
 * Halt a participant at every instruction of each operation, while another puts and takes for two
 * laps. Then kill it or let it go on, and account for every message and buffer.
 */
#include "stepper.h"

#if CAN_STEP

#define CAPACITY 2
#define TRAFFIC (2 * CAPACITY + 1)
#define LARGEST 200

/* The numbers of messages. */
enum {
	OLD,	 /* in the channel from the start, if the victim takes */
	VICTIMS, /* what the victim puts */
	FIRST,	 /* of the traffic */
	NUMBERS = FIRST + TRAFFIC,
};

struct scenario {
	size_t size;
	bool in_buffer; /* or else in a slot, or its area */
	bool takes;
	bool holds;
	bool calls; /* the old message is a request of ours */
	void (*act)(sluice_chan *chan);
};

static const struct scenario *scenario;
static char message[LARGEST];
/* What the victim did: its put's result, and how often it saw each message. */
static struct {
	int result;
	int seen[NUMBERS];
} * victims;

static void act_put(sluice_chan *chan)
{
	victims->result = sluice_chan_put(chan, message, scenario->size, 0);
}

static void note(const void *bytes)
{
	victims->seen[*(const long *)bytes]++;
}

static void act_take(sluice_chan *chan)
{
	if (sluice_chan_take(chan, message, LARGEST, 0) > 0)
		note(message);
}

static void act_hold(sluice_chan *chan)
{
	struct sluice_message held;

	if (!sluice_chan_acquire(chan, &held, 0)) {
		note(held.data);
		sluice_chan_reply(chan, &held, message, scenario->size);
	}
}

static void act_requeue(sluice_chan *chan)
{
	struct sluice_message held;

	if (!sluice_chan_acquire(chan, &held, 0))
		sluice_chan_requeue(chan, &held);
}

/* A large message would take too many steps, so a small one is denied the slot's area. */
static sluice_chan *set_up(uint64_t *call)
{
	sluice_chan *chan = new_chan(CAPACITY, LARGEST);
	struct sluice_claim claim = { .size = scenario->size };

	if (scenario->in_buffer) {
		chan->link.ring.area_size = 0;
		chan->quick_put_size = chan->link.ring.inline_size;
	}
	/* The victim's path must not depend on the clock, and should use a buffer other than 0. */
	chan->next_peer_check = INT64_MAX;
	CHECK(!sluice_chan_join(chan) && !sluice_ring_get_buffer(&chan->link.ring, &claim));
	memset(victims, 0, sizeof(*victims));
	victims->result = 1;
	fill(message, scenario->size, OLD);
	if (scenario->calls)
		CHECK(!sluice_chan_call_start(chan, message, scenario->size, 0, call));
	else if (scenario->takes)
		CHECK(!sluice_chan_put(chan, message, scenario->size, 0));
	fill(message, scenario->size, VICTIMS);
	return chan;
}

static int serve(sluice_chan *chan, int *seen)
{
	struct sluice_message held;
	int error = sluice_chan_acquire(chan, &held, 0);
	long number;

	if (error)
		return error;
	number = verified(held.data, held.size);
	CHECK(held.size == scenario->size && number < NUMBERS);
	seen[number]++;
	CHECK(!sluice_chan_reply(chan, &held, message, scenario->size));
	return 0;
}

/* Nothing here waits, or looks for the dead. It leaves the channel full. */
static void make_traffic(sluice_chan *chan, int *seen)
{
	for (long number = FIRST; number < NUMBERS; number++) {
		int error;

		for (int tries = 0; (error = put_sized(chan, number, scenario->size, 0)); tries++)
			CHECK(error == -EAGAIN && tries <= CAPACITY &&
			      serve(chan, seen) != -EUCLEAN);
	}
}

static void check_accounts(const int *seen, bool killed)
{
	int lost = 0, twice = 0;

	for (long number = OLD; number < NUMBERS; number++) {
		int times = seen[number] + victims->seen[number];

		if (number == OLD && !scenario->takes)
			CHECK(!seen[OLD]);
		else if (number == VICTIMS && victims->result)
			CHECK(seen[VICTIMS] <= (killed && !scenario->takes));
		else
			lost += !times, twice += times > 1 ? times - 1 : 0;
	}
	CHECK(lost <= (killed && scenario->takes && !scenario->holds));
	CHECK(twice <= (killed && scenario->holds));
}

static void try_step(const unsigned long *path, int step, bool kills)
{
	int seen[NUMBERS] = {}, error;
	uint64_t call = 0;
	sluice_chan *chan = set_up(&call);
	pid_t victim = halted_before(scenario->act, chan);
	char reply[LARGEST];

	run_to(victim, path, step);
	make_traffic(chan, seen);
	if (!kills)
		resume(victim, PTRACE_CONT);
	slay(victim);
	stat_of(chan);
	sluice_chan_close(chan, NULL);
	while (!(error = serve(chan, seen)))
		;
	CHECK(error == -EPIPE);
	if (call) {
		CHECK(sluice_chan_call_wait(chan, call, reply, LARGEST, 0) == scenario->size);
		CHECK(verified(reply, scenario->size) == VICTIMS);
	}
	check_accounts(seen, kills);
	CHECK(buffers_in_use(chan) == 1);
	sluice_chan_free(chan);
}

/* The emulator has time for only some of the steps, except in a soak. */
static int at_every_step(const struct scenario *chosen)
{
	int stride = getenv("SLUICE_VM") && soak() == 1 ? 61 : 1, steps;
	static unsigned long path[MAX_STEPS];
	uint64_t call;
	pid_t victim;

	/* Calls are long, and begin as holding does. */
	if (chosen->calls && soak() == 1)
		stride *= 4;
	scenario = chosen;
	victims = shared(sizeof(*victims));
	victim = halted_before(scenario->act, set_up(&call));
	steps = record_steps(victim, path);
	slay(victim);
	for (int step = 0; step < steps; step += stride) {
		/* An instruction that has run before is in a loop or a helper: a soak has time for it. */
		if (soak() == 1 && !first_visit(path, step))
			continue;
		try_step(path, step, true);
		try_step(path, step, false);
	}
	printf("# %d instructions\n", steps);
	return steps;
}

#define EXPECT_PROGRESS(...) EXPECT_GT(at_every_step(&(struct scenario){ __VA_ARGS__ }), 50)

TEST(in_put_to_a_slot)
{
	EXPECT_PROGRESS(64, .act = act_put);
}

TEST(in_put_to_an_area)
{
	EXPECT_PROGRESS(LARGEST, .act = act_put);
}

TEST(in_put_to_a_buffer)
{
	EXPECT_PROGRESS(LARGEST, .in_buffer = true, .act = act_put);
}

TEST(in_take_from_a_slot)
{
	EXPECT_PROGRESS(64, .takes = true, .act = act_take);
}

TEST(in_take_from_an_area)
{
	EXPECT_PROGRESS(LARGEST, .takes = true, .act = act_take);
}

TEST(in_take_from_a_buffer)
{
	EXPECT_PROGRESS(LARGEST, .in_buffer = true, .takes = true, .act = act_take);
}

TEST(in_holding_a_buffer)
{
	EXPECT_PROGRESS(LARGEST, true, .takes = true, .holds = true, .act = act_hold);
}

TEST(in_requeue)
{
	EXPECT_PROGRESS(64, .takes = true, .holds = true, .act = act_requeue);
}

TEST(in_serving_a_call)
{
	EXPECT_PROGRESS(64, .takes = true, .holds = true, .calls = true, .act = act_hold);
}

TEST(in_a_long_reply)
{
	EXPECT_PROGRESS(LARGEST, .takes = true, .holds = true, .calls = true, .act = act_hold);
}

#endif

TEST_HARNESS_MAIN
