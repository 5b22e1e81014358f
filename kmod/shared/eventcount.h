/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * An eventcount is shared memory that says whether anyone sleeps, so that nobody enters the kernel
 * unless someone does.
 *
 *	waiter				notifier
 *	seen = arm the word		make the condition true, with a full barrier
 *	test the condition		if the word is armed, advance it
 *	sleep while word == seen	and wake
 *
 * It has two queues. A notification wakes everyone in the first, and one waiter in the exclusive
 * queue. That one arms the word again for those behind it, and wakes the next if there is more to
 * do. Any of them may be stopped or killed half way, so sleepers also wake on a timer: see
 * user/os/tick.c.
 */
#ifndef SLUICE_EVENTCOUNT_H
#define SLUICE_EVENTCOUNT_H

#include <linux/types.h>

/* Words that other processes change. sluice_fence() and those after it are full barriers. */
#ifdef __KERNEL__
#include <linux/atomic.h>
#define sluice_load(p) smp_load_acquire(p)	   /* pairs with every store below */
#define sluice_store(p, v) smp_store_release(p, v) /* pairs with sluice_load() */
#define sluice_read_fence() smp_rmb()		   /* pairs with a writer's, as each use says */
#define sluice_fence() smp_mb() /* pairs with the other side's, as each use says */
#define sluice_swap(p, v) xchg(p, v)
#define sluice_add(p, v) atomic_add_return(v, (atomic_t *)(p))
#define sluice_cas(p, old, new)                 \
	({                                      \
		typeof(*(p)) expected = (old);  \
		try_cmpxchg(p, &expected, new); \
	})
#else
#include <stdbool.h>
#define sluice_load(p) __atomic_load_n(p, __ATOMIC_SEQ_CST)
#define sluice_store(p, v) __atomic_store_n(p, v, __ATOMIC_RELEASE)
#define sluice_read_fence() __atomic_thread_fence(__ATOMIC_ACQUIRE)
#define sluice_fence() __atomic_thread_fence(__ATOMIC_SEQ_CST)
#define sluice_swap(p, v)                                                        \
	({                                                                       \
		typeof(*(p)) old_ = __atomic_exchange_n(p, v, __ATOMIC_SEQ_CST); \
		old_;                                                            \
	})
#define sluice_add(p, v) __atomic_add_fetch(p, v, __ATOMIC_SEQ_CST)
#define sluice_cas(p, old, new) __sync_bool_compare_and_swap(p, old, new)
#endif

#define SLUICE_EVENTCOUNT_ARMED 1U

/* The longest time for which a lost wake-up or a death goes unnoticed. */
#define SLUICE_TICK_NS 40000000

/*
 * The fields of @sleepers. The dead never take themselves off the count, so a wake-up of the whole
 * queue starts a new generation, in which the living count themselves again.
 */
#define SLUICE_SLEEPERS_COUNT 0x0007ffffU
#define SLUICE_SLEEPERS_STARVING 0x00080000U /* one has been overtaken for too long */
#define SLUICE_SLEEPERS_LEVEL 0x00700000U    /* see user/os/tick.c */
#define SLUICE_SLEEPERS_GENERATION 0xff800000U

struct sluice_sleep_queue {
	__u32 word; /* twice the number of notifications, plus SLUICE_EVENTCOUNT_ARMED */
	__u32 sleepers;
};

struct sluice_eventcount {
	struct sluice_sleep_queue queues[2]; /* indexed by whether the waiter is exclusive */
	__u32 cpu;     /* 1 + the CPU of the latest notifier, or 0: a hint for spinning */
	__u32 tickets; /* counts up, to spread sleepers over the ticks */
	__u64 checked; /* the last tick at which someone looked for dead peers */
} __attribute__((aligned(8)));

/* Wakes all of a queue, or one. Returns whether anyone slept there. */
typedef bool sluice_wake_fn(void *context, bool exclusive, bool all);

static inline __u32 sluice_sleep_queue_arm(struct sluice_sleep_queue *queue)
{
	__u32 word = sluice_load(&queue->word);

	/* If this fails, the word has been armed by another, or has moved on and forbids sleep. */
	if (word & SLUICE_EVENTCOUNT_ARMED ||
	    !sluice_cas(&queue->word, word, word | SLUICE_EVENTCOUNT_ARMED))
		sluice_fence(); /* pairs with the notifier's barrier */
	return word | SLUICE_EVENTCOUNT_ARMED;
}

/* Whoever gets true must wake. */
static inline bool sluice_sleep_queue_advance(struct sluice_sleep_queue *queue)
{
	__u32 word = sluice_load(&queue->word);

	return word & SLUICE_EVENTCOUNT_ARMED && sluice_cas(&queue->word, word, word + 1);
}

static inline __u32 sluice_sleep_queue_length(const struct sluice_sleep_queue *queue)
{
	return sluice_load(&queue->sleepers) & SLUICE_SLEEPERS_COUNT;
}

/* To fail is safe: a count that is too high costs only time. */
static inline void sluice_sleep_queue_recount(struct sluice_sleep_queue *queue)
{
	for (int tries = 0; tries < 4; tries++) {
		__u32 old = sluice_load(&queue->sleepers);

		if (!(old & ~SLUICE_SLEEPERS_GENERATION) ||
		    sluice_cas(&queue->sleepers, old, (old | ~SLUICE_SLEEPERS_GENERATION) + 1))
			return;
	}
}

/* For a waiter that is not exclusive. */
static inline __u32 sluice_eventcount_arm(struct sluice_eventcount *eventcount)
{
	return sluice_sleep_queue_arm(&eventcount->queues[false]);
}

static inline bool sluice_eventcount_armed(const struct sluice_eventcount *eventcount)
{
	return (sluice_load(&eventcount->queues[false].word) |
		sluice_load(&eventcount->queues[true].word)) &
	       SLUICE_EVENTCOUNT_ARMED;
}

/* Wakes a whole queue even if it is not armed, as an earlier notifier may have got no further. */
static inline void sluice_eventcount_flush(struct sluice_eventcount *eventcount, bool exclusive,
					   sluice_wake_fn *wake, void *context)
{
	sluice_sleep_queue_recount(&eventcount->queues[exclusive]);
	sluice_sleep_queue_advance(&eventcount->queues[exclusive]);
	wake(context, exclusive, true);
}

static inline void sluice_eventcount_notify_one(struct sluice_eventcount *eventcount,
						sluice_wake_fn *wake, void *context)
{
	struct sluice_sleep_queue *queues = eventcount->queues;

	if (sluice_load(&queues[false].word) & SLUICE_EVENTCOUNT_ARMED) {
		sluice_sleep_queue_recount(&queues[false]);
		if (sluice_sleep_queue_advance(&queues[false]))
			wake(context, false, true);
	}
	/* Sleepers that are counted, but are not asleep, may be dead or stopped. */
	if (sluice_sleep_queue_advance(&queues[true]) && !wake(context, true, false) &&
	    sluice_sleep_queue_length(&queues[true]))
		sluice_eventcount_flush(eventcount, true, wake, context);
}

static inline void sluice_eventcount_notify_all(struct sluice_eventcount *eventcount,
						sluice_wake_fn *wake, void *context)
{
	sluice_eventcount_flush(eventcount, false, wake, context);
	sluice_eventcount_flush(eventcount, true, wake, context);
}

#endif
