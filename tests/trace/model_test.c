// SPDX-License-Identifier: MIT
/* Traces that are made up, so that every figure is known, through the file and into the model. */
#include "kselftest_harness.h"
#include "trace/flight.h"
#include "trace/model.h"
#include "trace/reader.h"
#include "trace/writer.h"

#define CPUS 3
#define MS 1000000ULL
#define START (1000 * MS)

static const struct trace_info info = { START, CPUS, 2, { "cycles", "page-faults" }, 10 * MS };

static void add_event(struct round *round, unsigned int cpu, uint64_t ms, struct event event)
{
	event.time = START + ms * MS;
	g_array_append_val(round->events[cpu], event);
}

static void add_note(struct round *round, uint64_t ms, struct note note)
{
	note.time = START + ms * MS;
	g_array_append_val(round->notes, note);
}

#define EVENT(cpu, ms, ...) add_event(self->round, cpu, ms, (struct event){ __VA_ARGS__ })
#define NOTE(ms, kind_, ...) add_note(self->round, ms, (struct note){ .kind = kind_, __VA_ARGS__ })
#define WAKE(cpu, ms, tid_) EVENT(cpu, ms, .kind = EVENT_WAKING, .tid = tid_)
#define PREEMPT(cpu, ms, next) EVENT(cpu, ms, .tid = next, .state = STATE_PREEMPTED)
#define SLEEP(cpu, ms, next, site_) \
	EVENT(cpu, ms, .tid = next, .state = STATE_SLEEPING, .voluntary = 1, .site = site_)
#define FOLLOW(tid_) \
	NOTE(0, NOTE_THREAD, .tid = tid_, .other = tid_, .flags = NOTE_FOLLOWED, .value = NR_STATES)

FIXTURE(trace)
{
	struct round *round;
	struct model *model;
	char *bytes;
	size_t size;
};

FIXTURE_SETUP(trace)
{
	self->round = round_new(CPUS);
	self->model = model_new(&info, (struct model_hooks){});
}

FIXTURE_TEARDOWN(trace)
{
	round_free(self->round);
	model_free(self->model);
	free(self->bytes);
}

static void write_file(FIXTURE_DATA(trace) * self)
{
	FILE *file = open_memstream(&self->bytes, &self->size);
	struct writer *writer = writer_new(file, &info);

	g_assert(!writer_add(writer, self->round, true));
	writer_free(writer);
	fclose(file);
}

static void read_file(FIXTURE_DATA(trace) * self)
{
	FILE *file = fmemopen(self->bytes, self->size, "r");
	const struct round *round;
	const char *problem;
	struct reader *reader = reader_new(file, &problem);

	while ((round = reader_next(reader)))
		model_add(self->model, round);
	model_finish(self->model);
	g_assert(!reader_problem(reader));
	reader_free(reader);
	fclose(file);
}

static void replay(FIXTURE_DATA(trace) * self, uint64_t end_ms)
{
	self->round->end = START + end_ms * MS;
	write_file(self);
	read_file(self);
}

static const struct account *thread_account(const struct model *model, uint32_t tid)
{
	for (guint i = 0; i < model->threads->len; i++) {
		const struct thread *thread = model->threads->pdata[i];

		if (thread->tid == tid)
			return &thread->account;
	}
	g_assert_not_reached();
}

static const struct account *task_account(const struct model *model, uint64_t id)
{
	struct task *task = g_hash_table_lookup(model->tasks_by_key, &(struct task_key){ 0, id });

	return &task->account;
}

/* The milliseconds of @part that name the thread or task @who. */
static uint64_t blamed(const struct account *account, enum part part, uint64_t who)
{
	uint64_t time = 0;

	for (const struct cause *cause = account->causes; cause; cause = cause->next)
		if (cause->key.part == part &&
		    ((cause->key.thread && cause->key.thread->tid == who) ||
		     (cause->key.task && cause->key.task->key.id == who)))
			time += cause->time;
	return time / MS;
}

TEST_F(trace, a_wait_is_shared_among_those_who_had_the_cpu)
{
	const struct account *victim;

	FOLLOW(10);
	EVENT(0, 0, .tid = 10);
	PREEMPT(0, 5, 20);
	SLEEP(0, 6, 30, 0);
	PREEMPT(0, 26, 10);
	replay(self, 30);
	victim = thread_account(self->model, 10);
	EXPECT_EQ(9 * MS, victim->parts[PART_RUNNING]);
	EXPECT_EQ(1, blamed(victim, PART_PREEMPTED, 20));
	EXPECT_EQ(20, blamed(victim, PART_PREEMPTED, 30));
	EXPECT_EQ(1, self->model->latencies[15]);
}

TEST_F(trace, a_hog_stands_out_from_a_crowd)
{
	FOLLOW(10);
	EVENT(0, 0, .tid = 10);
	PREEMPT(0, 1, 20);
	for (unsigned int i = 0; i < 50; i++)
		PREEMPT(0, 41 + i, 100 + i);
	PREEMPT(0, 91, 10);
	replay(self, 91);
	EXPECT_EQ(40, blamed(thread_account(self->model, 10), PART_PREEMPTED, 20));
	EXPECT_EQ(50, blamed(thread_account(self->model, 10), PART_PREEMPTED, 0));
}

TEST_F(trace, a_crowd_counts_as_its_program)
{
	const struct cause *cause;

	FOLLOW(10);
	EVENT(0, 0, .tid = 10);
	for (unsigned int i = 0; i < 50; i++) {
		NOTE(0, NOTE_THREAD, .tid = 100 + i, .other = 99, .value = NR_STATES,
		     .names = { "worker", "builder" });
		PREEMPT(0, 1 + i, 100 + i);
	}
	PREEMPT(0, 51, 10);
	replay(self, 51);
	cause = thread_account(self->model, 10)->causes;
	EXPECT_EQ(50 * MS, cause->time);
	EXPECT_STREQ("builder", program_name(cause->key.thread));
}

/* Thread 11 has used up the quota, and 20 runs meanwhile. Thread 10 was already waiting. */
TEST_F(trace, a_quota_is_not_the_fault_of_whoever_runs_next)
{
	NOTE(0, NOTE_SITE, .id = 1, .value = SITE_CGROUP, .text = "web/system//");
	FOLLOW(10);
	FOLLOW(11);
	NOTE(90, NOTE_THROTTLED, .tid = 11, .id = 1, .other = 80 * MS);
	NOTE(95, NOTE_THROTTLED, .tid = 10, .id = 1, .other = 80 * MS);
	EVENT(0, 0, .tid = 10);
	PREEMPT(0, 5, 11);
	EVENT(0, 10, .tid = 20, .state = STATE_PREEMPTED, .site = 1);
	PREEMPT(0, 90, 11);
	PREEMPT(0, 95, 10);
	replay(self, 95);
	for (uint32_t tid = 10; tid <= 11; tid++) {
		EXPECT_EQ(80 * MS, thread_account(self->model, tid)->parts[PART_THROTTLED]);
		EXPECT_EQ(0, blamed(thread_account(self->model, tid), PART_PREEMPTED, 20));
		EXPECT_EQ(0, blamed(thread_account(self->model, tid), PART_QUEUED, 20));
	}
	EXPECT_STREQ("/system/web", self->model->sites[1]->name);
}

/* The waking comes before the switch, so nothing marks the start of the wait for a CPU. */
TEST_F(trace, a_thread_woken_on_its_way_to_sleep_can_be_throttled)
{
	const struct stall *stall;

	NOTE(0, NOTE_SITE, .id = 1, .value = SITE_CGROUP, .text = "web//");
	FOLLOW(10);
	NOTE(90, NOTE_THROTTLED, .tid = 10, .id = 1, .other = 80 * MS);
	NOTE(90, NOTE_STALL, .tid = 10, .other = START + 9 * MS, .flags = STALL_FOR_CPU);
	EVENT(0, 0, .tid = 10);
	EVENT(1, 0, .tid = 30);
	WAKE(1, 9, 10);
	SLEEP(0, 10, 20, 0);
	PREEMPT(0, 90, 10);
	replay(self, 95);
	EXPECT_EQ(80 * MS, thread_account(self->model, 10)->parts[PART_THROTTLED]);
	EXPECT_EQ(0, blamed(thread_account(self->model, 10), PART_QUEUED, 20));
	ASSERT_EQ(1, self->model->stalls->len);
	stall = self->model->stalls->pdata[0];
	EXPECT_EQ(PART_THROTTLED, stall->part);
}

TEST_F(trace, a_wait_that_its_timer_interrupts_is_one_wait)
{
	const struct stall *stall;

	NOTE(0, NOTE_SITE, .id = 1, .value = SITE_ROOM, .text = "jobs");
	FOLLOW(10);
	NOTE(40, NOTE_STALL, .tid = 10, .id = 1, .other = START + MS, .flags = STALL_TIMED_OUT);
	NOTE(46, NOTE_STALL, .tid = 10, .id = 1, .other = START + MS);
	EVENT(0, 0, .tid = 10);
	EVENT(1, 0, .tid = 20);
	SLEEP(0, 1, 0, 1);
	WAKE(0, 39, 10);
	EVENT(0, 41, .tid = 10);
	SLEEP(0, 42, 0, 1);
	WAKE(1, 45, 10);
	replay(self, 50);
	EXPECT_EQ(41, blamed(thread_account(self->model, 10), PART_BLOCKED, 20));
	ASSERT_EQ(1, self->model->stalls->len);
	stall = self->model->stalls->pdata[0];
	EXPECT_EQ(45 * MS, stall_length(stall));
	EXPECT_EQ(20, stall->waker->tid);
}

/* Task 1's process has been blocked since before what the recorder keeps. */
TEST_F(trace, a_flight_recording_knows_what_came_before_it)
{
	FILE *file = open_memstream(&self->bytes, &self->size);
	struct flight *flight = flight_new(&info, 10 * MS);
	const struct account *task;
	struct totals totals;

	NOTE(0, NOTE_SITE, .id = 1, .text = "pipe_read");
	FOLLOW(10);
	NOTE(0, NOTE_SUBMIT, .id = 1);
	NOTE(1, NOTE_START, .id = 1, .tid = 10);
	NOTE(2, NOTE_FORK, .tid = 11, .other = 10, .value = 1);
	NOTE(2, NOTE_THREAD, .tid = 11, .other = 11, .flags = NOTE_FOLLOWED, .value = NR_STATES);
	EVENT(0, 0, .tid = 10);
	PREEMPT(0, 3, 11);
	SLEEP(0, 4, 10, 1);
	for (uint64_t ms = 10; ms <= 100; ms += 10) {
		self->round->end = START + ms * MS;
		flight_add(flight, self->round);
		round_clear(self->round);
	}
	ASSERT_EQ(0, flight_write(flight, file, &totals));
	flight_free(flight);
	fclose(file);
	read_file(self);
	task = task_account(self->model, 1);
	EXPECT_EQ(10 * MS, account_total(task));
	EXPECT_EQ(10 * MS, task->parts[PART_BLOCKED]);
	EXPECT_STREQ("pipe_read", task->causes->key.site->name);
	EXPECT_EQ(10 * MS, thread_account(self->model, 10)->parts[PART_RUNNING]);
}

TEST_F(trace, any_flipped_bit_is_noticed)
{
	FOLLOW(10);
	EVENT(0, 0, .tid = 10);
	SLEEP(0, 2, 0, 0);
	write_file(self);
	for (size_t bit = 0; bit < self->size * 8; bit++) {
		FILE *file = fmemopen(self->bytes, self->size, "r");
		struct reader *reader;
		const char *problem;

		self->bytes[bit / 8] ^= 1 << bit % 8;
		reader = reader_new(file, &problem);
		while (reader && reader_next(reader))
			;
		ASSERT_NE(NULL, reader ? reader_problem(reader) : problem);
		self->bytes[bit / 8] ^= 1 << bit % 8;
		g_clear_pointer(&reader, reader_free);
		fclose(file);
	}
}

TEST_F(trace, a_waker_may_come_before_the_sleep)
{
	const struct account *sleeper;

	FOLLOW(10);
	EVENT(0, 0, .tid = 10);
	EVENT(1, 0, .tid = 20);
	WAKE(1, 1, 10);
	SLEEP(0, 2, 0, 0);
	EVENT(0, 5, .tid = 10);
	SLEEP(0, 6, 0, 0);
	WAKE(1, 16, 10);
	EVENT(0, 17, .tid = 10);
	replay(self, 17);
	sleeper = thread_account(self->model, 10);
	EXPECT_EQ(4 * MS, sleeper->parts[PART_QUEUED]);
	EXPECT_EQ(10 * MS, sleeper->parts[PART_BLOCKED]);
	EXPECT_EQ(10, blamed(sleeper, PART_BLOCKED, 20));
}

TEST_F(trace, time_across_a_loss_is_unknown)
{
	FOLLOW(10);
	EVENT(0, 0, .tid = 10);
	SLEEP(0, 2, 0, 0);
	EVENT(1, 3, .prio = PRIO_LOST);
	EVENT(1, 7, .tid = 20);
	WAKE(1, 9, 10);
	EVENT(0, 10, .tid = 10);
	replay(self, 10);
	EXPECT_EQ(7 * MS, thread_account(self->model, 10)->parts[PART_UNKNOWN]);
	EXPECT_EQ(0, thread_account(self->model, 10)->parts[PART_BLOCKED]);
}

/* A thread can be reaped while it is preempted on its way out. */
TEST_F(trace, a_tid_may_be_reused_before_its_last_switch)
{
	const struct thread *first;

	NOTE(0, NOTE_THREAD, .tid = 10, .flags = NOTE_FOLLOWED, .value = NR_STATES,
	     .text = "first");
	EVENT(0, 0, .tid = 10);
	PREEMPT(0, 2, 20);
	NOTE(3, NOTE_THREAD, .tid = 10, .value = NR_STATES, .text = "second");
	PREEMPT(0, 3, 10);
	replay(self, 50);
	first = self->model->threads->pdata[0];
	EXPECT_STREQ("first", first->comm);
	EXPECT_EQ(2 * MS, first->account.parts[PART_RUNNING]);
	EXPECT_EQ(3 * MS, account_total(&first->account));
}

/* Worker 10 spawns a shell, 11, which waits for its child, 12, which waits for thread 20. */
TEST_F(trace, a_task_is_blocked_as_its_first_thread_to_wake)
{
	const struct account *task;

	FOLLOW(10);
	NOTE(0, NOTE_SUBMIT, .id = 1);
	NOTE(0, NOTE_SUBMIT, .id = 2);
	NOTE(0, NOTE_SUBMIT, .id = 3);
	NOTE(0, NOTE_DEPEND, .id = 3, .other = 1);
	NOTE(0, NOTE_DEPEND, .id = 3, .other = 2);
	NOTE(4, NOTE_END, .id = 2, .other = SLUICE_TASK_DONE);
	NOTE(10, NOTE_END, .id = 1, .other = SLUICE_TASK_DONE);
	NOTE(10, NOTE_READY, .id = 3);
	NOTE(13, NOTE_START, .id = 3, .tid = 10, .counts = { 1000 });
	NOTE(14, NOTE_FORK, .tid = 11, .other = 10, .value = 1);
	NOTE(16, NOTE_FORK, .tid = 12, .other = 11);
	NOTE(52, NOTE_END, .id = 3, .other = SLUICE_TASK_DONE);
	EVENT(0, 0, .tid = 10);
	SLEEP(0, 15, 11, 0);
	SLEEP(0, 17, 12, 0);
	EVENT(0, 18, .kind = EVENT_COUNT, .tid = 7, .count_high = 1);
	SLEEP(0, 18, 0, 0);
	EVENT(1, 0, .tid = 20);
	WAKE(1, 48, 12);
	EVENT(0, 48, .tid = 0);
	EVENT(0, 49, .tid = 12);
	replay(self, 60);
	task = task_account(self->model, 3);
	EXPECT_EQ(52 * MS, account_total(task));
	EXPECT_EQ(10, blamed(task, PART_DEPENDENCIES, 1));
	EXPECT_EQ(5 * MS, task->parts[PART_QUEUED]);
	EXPECT_EQ(7 * MS, task->parts[PART_RUNNING]);
	EXPECT_EQ(30, blamed(task, PART_BLOCKED, 20));
	EXPECT_EQ((1ULL << 32) + 7, task->counts[0]);
}

#define ANY(limit) g_rand_int_range(random, 0, limit)

static struct note any_note(GRand *random, uint64_t first_id)
{
	return (struct note){
		.kind = ANY(NR_NOTE_KINDS),
		.tid = ANY(9),
		.id = first_id + ANY(3),
		.other = ANY(9),
		.value = ANY(3),
		.flags = ANY(4),
		.cpu = ANY(CPUS),
	};
}

static struct event any_count(GRand *random)
{
	return (struct event){
		.kind = EVENT_COUNT, .prio = ANY(2), .tid = 1 + ANY(1000), .count_high = ANY(2)
	};
}

static struct event any_event(GRand *random)
{
	struct event event = { .kind = ANY(2), .tid = ANY(9), .site = ANY(TRACE_MAX_SITES) };
	bool is_switch = event.kind == EVENT_SWITCH;

	event.prio = ANY(40) ? 120 : PRIO_UNTRACED + ANY(2);
	event.state = is_switch ? ANY(NR_STATES) : 0;
	event.voluntary = is_switch && ANY(2);
	event.interrupt = !is_switch && ANY(2);
	return event;
}

/* Any events at all, in order of time, whether or not a kernel could have made them. */
static void make_up(struct round *round, GRand *random)
{
	for (uint64_t ms = 0; ms < 3000; ms++) {
		struct event event = any_event(random);
		unsigned int cpu = ANY(CPUS);

		if (!ANY(6))
			add_note(round, ms, any_note(random, ms / 100));
		if (event.kind == EVENT_SWITCH && !ANY(4))
			add_event(round, cpu, ms, any_count(random));
		add_event(round, cpu, ms, event);
	}
}

static bool same_items(const GArray *a, const GArray *b)
{
	return a->len == b->len &&
	       !memcmp(a->data, b->data, a->len * g_array_get_element_size((GArray *)a));
}

TEST_F(trace, a_file_gives_back_what_was_written)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	const struct round *round;
	struct reader *reader;
	const char *problem;
	FILE *file;

	make_up(self->round, random);
	write_file(self);
	file = fmemopen(self->bytes, self->size, "r");
	reader = reader_new(file, &problem);
	round = reader_next(reader);
	EXPECT_TRUE(same_items(self->round->notes, round->notes));
	for (unsigned int cpu = 0; cpu < CPUS; cpu++)
		EXPECT_TRUE(same_items(self->round->events[cpu], round->events[cpu]));
	reader_free(reader);
	fclose(file);
}

static bool adds_up(const struct account *account)
{
	uint64_t parts = 0, causes = account->parts[PART_RUNNING] + account->parts[PART_UNKNOWN];

	for (enum part part = 0; part < NR_PARTS; part++) {
		if (account->parts[part] > account_total(account))
			return false;
		parts += account->parts[part];
	}
	for (const struct cause *cause = account->causes; cause; cause = cause->next)
		causes += cause->time;
	return parts == account_total(account) && causes == parts;
}

TEST(the_parts_always_add_up)
{
	for (int seed = 0; seed < 200 * atoi(getenv("SLUICE_SOAK") ?: "1"); seed++) {
		struct model *model = model_new(&info, (struct model_hooks){});
		GRand *random = g_rand_new_with_seed(seed);
		struct round *round = round_new(CPUS);

		make_up(round, random);
		if (seed % 2) {
			model->from = START + ANY(1500) * MS;
			model->to = model->from + ANY(1500) * MS;
		}
		model_add(model, round);
		model_finish(model);
		for (guint i = 0; i < model->threads->len; i++)
			ASSERT_TRUE(adds_up(&((struct thread *)model->threads->pdata[i])->account));
		for (guint i = 0; i < model->tasks->len; i++)
			ASSERT_TRUE(adds_up(&((struct task *)model->tasks->pdata[i])->account));
		model_free(model);
		round_free(round);
		g_rand_free(random);
	}
}

TEST_HARNESS_MAIN
