/* SPDX-License-Identifier: MIT */
/* The seam between the library and the kernel, with the module or without. */
#ifndef SLUICE_OS_H
#define SLUICE_OS_H

#include <sched.h>

#include <sluice.h>

#include "shared/eventcount.h"

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define container_of(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#define likely(x) __builtin_expect(!!(x), 1)
#define unlikely(x) __builtin_expect(!!(x), 0)

/* backend.c */

/* The control device's descriptor, which stays open, or -ENODEV. */
int sluice_control(void);
/* 1 if new objects use the module, 0 if not; -ENODEV or -EINVAL if SLUICE_BACKEND cannot be met. */
int sluice_use_module(void);

/* region.c: memory to share. Its size is sealed, so no peer can make an access fault. */

int sluice_region_create(const char *label, size_t size); /* returns a descriptor */
ssize_t sluice_region_size(int fd);			  /* -EINVAL unless @fd is a region */
void *sluice_region_map(int fd, size_t size);		  /* NULL and errno on failure */

/* socket.c: a descriptor with @size bytes, at least one, over a Unix socket. */

int sluice_fd_send(int socket, int fd, const void *data, size_t size);
int sluice_fd_receive(int socket, void *data, size_t size); /* -EPIPE at the end of the stream */

/*
 * presence.c: who is alive. A process claims a number on a region, and holds it until it lets go
 * or its address space ends. A child does not inherit it, and a stopped process keeps it.
 */

int sluice_presence_claim(int region, unsigned int number, void **token); /* -EBUSY if held */
bool sluice_presence_held(int region, unsigned int number);
void sluice_presence_drop(void *token); /* only in the process that claimed it */

/* Without the module, a waiter looks for dead peers this often. */
#define SLUICE_PEER_CHECK_NS 50000000

/* A number, never 0, that changes in a child after fork(): it dates what is not inherited. */
extern uint32_t *sluice_epoch_page;
uint32_t sluice_new_epoch(void);

static inline uint32_t sluice_epoch(void)
{
	uint32_t epoch = __atomic_load_n(sluice_epoch_page, __ATOMIC_RELAXED);

	return likely(epoch) ? epoch : sluice_new_epoch();
}

/* wait.c: the one way to wait. */

#define SLUICE_NEVER INT64_MAX

static inline int64_t sluice_deadline(int64_t timeout)
{
	int64_t deadline;

	if (timeout < 0 || __builtin_add_overflow(sluice_now(), timeout, &deadline))
		return SLUICE_NEVER;
	return deadline;
}

static inline void sluice_relax(void)
{
#if defined(__x86_64__)
	__builtin_ia32_pause();
#elif defined(__aarch64__)
	__asm__ volatile("yield");
#endif
}

/*
 * An event is this process's way to an eventcount. Sleepers on a module's channel sleep in the module, so
 * that its read() and write() can wake them; all others sleep on a futex.
 */
struct sluice_event {
	struct sluice_eventcount *eventcount;
	int fd;	      /* the module's channel, or -1 */
	uint8_t side; /* which of its eventcounts */
	bool local;   /* every ring comes through this very event */
	uint16_t failed_spins;
	void *parked; /* the scheduler's: not NULL while coroutines wait here */
};

#define SLUICE_FUTEX_EVENT(eventcount_) \
	((struct sluice_event){ .eventcount = (eventcount_), .fd = -1 })
#define SLUICE_MAX_EVENTS 128

struct sluice_wait {
	struct sluice_event *const *events;
	unsigned int count;
	bool (*ready)(void *context); /* must not block */
	/* Optional: patrols on the waiter's behalf, from any thread, so that it need not wake. */
	void (*look_for_dead)(void *context);
	void *context;
	int64_t deadline;
	bool check_peers; /* return every SLUICE_PEER_CHECK_NS, to look for dead peers */
	bool exclusive;	  /* any other such waiter at an event could use what this one waits for */
	int64_t hold_off; /* ns to leave the peer's cache lines alone before the first look */
	bool crowded; /* peers outnumber CPUs, so one that is silent after that is not running */
};

/*
 * Spins while that can help, then sleeps, until ready() may hold. In a coroutine it suspends
 * only that, and may return on another thread. Returns 0 to have the caller look again,
 * -ETIMEDOUT, -EINTR after a signal handler, or -ECANCELED in a coroutine that is cancelled.
 */
int sluice_wait(const struct sluice_wait *wait);

/* A scheduler sets the first on its threads, and the second once, to take over waiting. */
extern __thread int (*sluice_park)(const struct sluice_wait *wait)
	__attribute__((tls_model("initial-exec")));
extern void (*sluice_unpark)(struct sluice_event *event);

/* Sleeps while every eventcount's word is what sluice_eventcount_arm() gave. Returns as sluice_wait(). */
int sluice_sleep(struct sluice_event *const *events, const uint32_t *seen, unsigned int count,
		 int64_t deadline);
void sluice_wake(struct sluice_event *event);

/* Tells those who wait at @event to look again. Needs a full barrier after the change. */
static inline void sluice_notify(struct sluice_event *event)
{
	if (unlikely(sluice_load(&event->parked)))
		sluice_unpark(event);
	if (unlikely(sluice_eventcount_armed(event->eventcount)))
		sluice_wake(event);
}

/*
 * watch.c: a thread of the library waits on behalf of whoever cannot sleep on an eventcount. It calls
 * @rung, under its lock, when the word is no longer @seen, and every SLUICE_PEER_CHECK_NS if @patrol.
 * That returns false to end the watch, or true after setting @seen anew. It must not start or stop
 * a watch. A child after fork() has no watches.
 */
struct sluice_watch {
	struct sluice_event *event;
	uint32_t seen;
	bool check_peers;
	bool (*rung)(struct sluice_watch *watch);
	struct sluice_watcher *watcher; /* private, and NULL to begin with */
};

int sluice_watch_start(struct sluice_watch *watch);
void sluice_watch_stop(struct sluice_watch *watch); /* after this, @rung is not running */

#endif
