/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * A bell is a word of shared memory that says whether anyone sleeps, so that nobody enters the
 * kernel unless someone does.
 *
 *	waiter				ringer
 *	seen = sluice_bell_arm()	make the condition true, with a full barrier
 *	test the condition		if (sluice_bell_armed() && sluice_bell_clear())
 *	sleep while word == seen		wake everyone
 *
 * Everyone, because a single waiter might be killed before it acts.
 */
#ifndef SLUICE_UAPI_BELL_H
#define SLUICE_UAPI_BELL_H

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

#define SLUICE_BELL_ARMED 1U

struct sluice_bell {
	__u32 word; /* twice the number of rings, plus SLUICE_BELL_ARMED */
	__u32 cpu;  /* 1 + the CPU of the latest ringer, or 0: a hint for spinning */
};

static inline __u32 sluice_bell_arm(struct sluice_bell *bell)
{
	__u32 word = sluice_load(&bell->word);

	/* If this fails, the word has been armed by another, or has moved on and forbids sleep. */
	if (word & SLUICE_BELL_ARMED || !sluice_cas(&bell->word, word, word | SLUICE_BELL_ARMED))
		sluice_fence(); /* pairs with the ringer's barrier */
	return word | SLUICE_BELL_ARMED;
}

static inline bool sluice_bell_armed(const struct sluice_bell *bell)
{
	return sluice_load(&bell->word) & SLUICE_BELL_ARMED;
}

/* Whoever gets true must wake the sleepers. */
static inline bool sluice_bell_clear(struct sluice_bell *bell)
{
	__u32 word = sluice_load(&bell->word);

	return word & SLUICE_BELL_ARMED && sluice_cas(&bell->word, word, word + 1);
}

#endif
