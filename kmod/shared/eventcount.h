/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * An eventcount is a word of shared memory that says whether anyone sleeps, so that nobody enters the
 * kernel unless someone does.
 *
 *	waiter				ringer
 *	seen = sluice_eventcount_arm()	make the condition true, with a full barrier
 *	test the condition		if (sluice_eventcount_armed() && sluice_eventcount_clear())
 *	sleep while word == seen		wake everyone
 *
 * Everyone, because a single waiter might be killed before it acts.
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
#define sluice_swap(p, v) ((void)__atomic_exchange_n(p, v, __ATOMIC_SEQ_CST))
#define sluice_add(p, v) __atomic_add_fetch(p, v, __ATOMIC_SEQ_CST)
#define sluice_cas(p, old, new) __sync_bool_compare_and_swap(p, old, new)
#endif

#define SLUICE_EVENTCOUNT_ARMED 1U

struct sluice_eventcount {
	__u32 word; /* twice the number of rings, plus SLUICE_EVENTCOUNT_ARMED */
	__u32 cpu;  /* 1 + the CPU of the latest ringer, or 0: a hint for spinning */
};

static inline __u32 sluice_eventcount_arm(struct sluice_eventcount *eventcount)
{
	__u32 word = sluice_load(&eventcount->word);

	/* If this fails, the word has been armed by another, or has moved on and forbids sleep. */
	if (word & SLUICE_EVENTCOUNT_ARMED ||
	    !sluice_cas(&eventcount->word, word, word | SLUICE_EVENTCOUNT_ARMED))
		sluice_fence(); /* pairs with the ringer's barrier */
	return word | SLUICE_EVENTCOUNT_ARMED;
}

static inline bool sluice_eventcount_armed(const struct sluice_eventcount *eventcount)
{
	return sluice_load(&eventcount->word) & SLUICE_EVENTCOUNT_ARMED;
}

/* Whoever gets true must wake the sleepers. */
static inline bool sluice_eventcount_clear(struct sluice_eventcount *eventcount)
{
	__u32 word = sluice_load(&eventcount->word);

	return word & SLUICE_EVENTCOUNT_ARMED && sluice_cas(&eventcount->word, word, word + 1);
}

#endif
