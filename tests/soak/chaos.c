// SPDX-License-Identifier: MIT
#include <pthread.h>
#include <sys/ioctl.h>

#include "chaos.h"
#include "common/command.h"
#include "uapi/control.h"

#define FIRST_FD 100
#define SCRATCH_SIZE 65536
#define RING_SIZE 32

static struct {
	const struct chaos_move *moves[CHAOS_MAX_MOVES];
	unsigned int count, weight, running;
	struct chaos_tally *tallies;
	unsigned long length;
} game;

uint32_t below(struct chaos_thread *thread, uint32_t limit)
{
	return nrand48(thread->seed) % limit;
}

uint32_t some_size(struct chaos_thread *thread, uint32_t limit)
{
	return below(thread, 1 + (limit >> below(thread, 32 - __builtin_clz(limit))));
}

int64_t some_timeout(struct chaos_thread *thread)
{
	return one_in(thread, 30) ? -1 :
	       one_in(thread, 2)  ? 0 :
				    (int64_t)some_size(thread, MILLISECOND);
}

/* Above the threads' scratch space, and sometimes running off the arena's end. */
uint64_t some_memory(struct chaos_thread *thread)
{
	if (one_in(thread, 20))
		return (uintptr_t)ARENA + ARENA_SIZE - below(thread, 256);
	return (uintptr_t)ARENA + CHAOS_THREADS * SCRATCH_SIZE + 8 * some_size(thread, 1 << 16);
}

/* Numbers at the edges of limits and of types, and addresses where other requests lie. */
static uint64_t odd_value(struct chaos_thread *thread)
{
	switch (below(thread, 4)) {
	case 0:
		return (int64_t)below(thread, 17) - 8;
	case 1:
		return (1ULL << below(thread, 64)) + below(thread, 3) - 1;
	case 2:
		return (uintptr_t)ARENA + SCRATCH_SIZE * below(thread, CHAOS_THREADS) +
		       below(thread, 256);
	default:
		return -(1ULL << below(thread, 64));
	}
}

static void spoil(struct chaos_thread *thread, char *bytes, size_t size)
{
	size_t width = 1 << below(thread, 4);
	uint64_t value = odd_value(thread);

	if (width <= size)
		memcpy(bytes + width * below(thread, size / width), &value, width);
}

uint64_t stage(struct chaos_thread *thread, const void *value, size_t size)
{
	char *copy = memcpy(thread->scratch, value, size);

	thread->scratch += (size + 7) & ~7UL;
	while (one_in(thread, 10))
		spoil(thread, copy, size);
	return one_in(thread, 60) ? odd_value(thread) : (uintptr_t)copy;
}

int some_fd(struct chaos_thread *thread, enum chaos_kind kind)
{
	if (one_in(thread, 50))
		kind = below(thread, CHAOS_KINDS);
	return FIRST_FD + kind * CHAOS_FDS + below(thread, CHAOS_FDS);
}

long keep_fd(struct chaos_thread *thread, enum chaos_kind kind, long fd)
{
	if (fd >= 0) {
		dup2(fd, FIRST_FD + kind * CHAOS_FDS + below(thread, CHAOS_FDS));
		close(fd);
	}
	return fd;
}

long checked(long result)
{
	return result < 0 ? -errno : result;
}

long command(int fd, unsigned long number, uint64_t argument)
{
	return checked(ioctl(fd, number, argument));
}

static void open_ring(struct chaos_thread *thread)
{
	static const unsigned int flags[] = { 0, IORING_SETUP_COOP_TASKRUN,
					      IORING_SETUP_SQE128 | IORING_SETUP_CQE32,
					      IORING_SETUP_SINGLE_ISSUER |
						      IORING_SETUP_DEFER_TASKRUN };

	/* A closed ring counts against the limit on locked memory for a while yet. */
	while (io_uring_queue_init(RING_SIZE, &thread->ring,
				   flags[below(thread, ARRAY_SIZE(flags))]))
		usleep(1000);
	thread->pending = 0;
}

/* A full ring is torn down with its requests still pending, which cancels them. */
struct io_uring_sqe *next_sqe(struct chaos_thread *thread)
{
	struct io_uring_sqe *sqe;

	if (thread->pending >= RING_SIZE || one_in(thread, 100)) {
		io_uring_queue_exit(&thread->ring);
		open_ring(thread);
	}
	thread->pending++;
	sqe = io_uring_get_sqe(&thread->ring);
	if (!sqe)
		errx(1, "the ring is full");
	return memset(sqe, 0, sizeof(*sqe));
}

/* The kernel's own numbers, such as ERESTARTSYS, must never reach a program. */
static long public(long result)
{
	if (result <= -512)
		errx(1, "the module gave the error %ld", -result);
	return result;
}

long submit(struct chaos_thread *thread)
{
	struct io_uring_cqe *cqe;
	long result = -EINPROGRESS;

	io_uring_submit_and_get_events(&thread->ring);
	while (!io_uring_peek_cqe(&thread->ring, &cqe)) {
		result = public(cqe->res);
		io_uring_cqe_seen(&thread->ring, cqe);
		thread->pending--;
	}
	return result;
}

static unsigned int choose_move(struct chaos_thread *thread)
{
	unsigned int ticket = below(thread, game.weight), i = 0;

	while (ticket >= game.moves[i]->weight)
		ticket -= game.moves[i++]->weight;
	return i;
}

static void *play(void *argument)
{
	struct chaos_thread *thread = argument;
	char *scratch = thread->scratch;

	open_ring(thread);
	for (unsigned long n = 0; n < game.length; n++) {
		unsigned int i = choose_move(thread);
		struct chaos_tally *tally = &game.tallies[i];
		bool refused;

		thread->scratch = scratch;
		refused = public(game.moves[i]->make(thread)) < 0;
		__sync_fetch_and_add(refused ? &tally->refused : &tally->accepted, 1);
	}
	__sync_fetch_and_sub(&game.running, 1);
	return NULL;
}

static void add_moves(const struct chaos_move *move)
{
	for (; move->name; move++) {
		game.tallies[game.count].name = move->name;
		game.moves[game.count++] = move;
		game.weight += move->weight;
	}
}

static void interrupted(int signal)
{
}

static void set_up(void)
{
	int control = open(SLUICE_CONTROL_PATH, O_RDWR);

	ioctl(control, SLUICE_IOC_VERSION, &(struct sluice_ioc_version){ SLUICE_ABI_VERSION });
	for (int i = 0; i < CHAOS_KINDS * CHAOS_FDS; i++)
		if (dup2(control, FIRST_FD + i) < 0)
			errx(1, "cannot open " SLUICE_CONTROL_PATH);
	if (mmap(ARENA, ARENA_SIZE, PROT_READ | PROT_WRITE,
		 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) != ARENA)
		err(1, "cannot map the arena");
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = interrupted }, NULL);
	signal(SIGPIPE, SIG_IGN);
	add_moves(chaos_chan_moves);
	add_moves(chaos_queue_moves);
}

void chaos_run(unsigned int seed, unsigned long moves, struct chaos_tally *tallies)
{
	static struct chaos_thread threads[CHAOS_THREADS];
	pthread_t ids[CHAOS_THREADS];

	game.tallies = tallies;
	game.length = moves;
	game.running = CHAOS_THREADS;
	set_up();
	for (int i = 0; i < CHAOS_THREADS; i++) {
		threads[i] = (struct chaos_thread){ { i, seed, seed >> 16 },
						    ARENA + i * SCRATCH_SIZE };
		if (pthread_create(&ids[i], NULL, play, &threads[i]))
			errx(1, "cannot start a thread");
	}
	/* Whatever blocks must end at a signal. If it does not, the test hangs and so fails. */
	while (__atomic_load_n(&game.running, __ATOMIC_RELAXED)) {
		usleep(5000);
		for (int i = 0; i < CHAOS_THREADS; i++)
			pthread_kill(ids[i], SIGUSR1);
	}
}
