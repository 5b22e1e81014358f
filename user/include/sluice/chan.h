/* SPDX-License-Identifier: MIT */
/* A part of <sluice.h>. */
#ifndef SLUICE_API_CHAN_H
#define SLUICE_API_CHAN_H

#include <sys/uio.h>

#include "base.h"

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/*
 * Channels: first-in, first-out queues of messages, for any number of putters and takers.
 *
 * After a close, put fails and take first drains what is buffered. Both then give -EPIPE for a
 * clean end, -ECONNABORTED for a close with an error, and -EOWNERDEAD where a bound process died.
 * A signal handler that interrupts a sleep gives -EINTR. A call that fails has changed nothing.
 */
typedef struct sluice_chan sluice_chan;

#define SLUICE_MAX_CAPACITY (1U << 24)
#define SLUICE_MAX_MESSAGE (64U << 20)
#define SLUICE_MAX_REASON 511

/* For create: bytes flow as in a pipe, so a take or a read() may have part of a message. */
#define SLUICE_CHAN_STREAM 0x1U
/* For create: open the channel if it exists. -EEXIST then means that it has another shape. */
#define SLUICE_CHAN_OPEN 0x2U
/* For create: for this process's threads and coroutines only, and so made with no system call. */
#define SLUICE_CHAN_LOCAL 0x4U
/* For create: the permissions of a named channel, 0600 if not given. */
#define SLUICE_CHAN_MODE(mode) (0x8U | (mode) << 16)
/* For open: only to take, or only to put. Every call then goes through the kernel. */
#define SLUICE_CHAN_RDONLY 0x10U
#define SLUICE_CHAN_WRONLY 0x20U

/*
 * Makes a channel for @capacity messages of up to @max_size bytes.
 *
 * A @name makes the device /dev/sluice/NAME, which needs the module and stays until unlinked; NULL
 * makes an anonymous channel. With @capacity 0, a put waits until its message is taken.
 */
int sluice_chan_create(const char *name, size_t capacity, size_t max_size, unsigned int flags,
		       sluice_chan **out);

/*
 * Opens a named channel.
 *
 * @flags is 0, SLUICE_CHAN_RDONLY or SLUICE_CHAN_WRONLY.
 */
int sluice_chan_open(const char *name, unsigned int flags, sluice_chan **out);

/* Removes a channel's name. Those who have the channel open keep it. */
int sluice_chan_unlink(const char *name);

/* Frees the handle, and does not close the channel. */
void sluice_chan_free(sluice_chan *chan);

/* Passes a channel over a Unix socket. The sender keeps its handle. */
int sluice_chan_send(sluice_chan *chan, int socket);

/* Makes a handle for the channel that sluice_chan_send() passed over @socket. */
int sluice_chan_receive(int socket, sluice_chan **out);

/* Copies a message into the channel, and waits for room if it is full. */
int sluice_chan_put(sluice_chan *chan, const void *message, size_t size, int64_t timeout);

/*
 * Takes the oldest message.
 *
 * Returns its size. If that is over @size, gives -EMSGSIZE and leaves the message.
 */
ssize_t sluice_chan_take(sluice_chan *chan, void *buffer, size_t size, int64_t timeout);

/*
 * Copies the oldest message, and leaves it in the channel.
 *
 * Returns as sluice_chan_take() does; -EINVAL on a rendezvous.
 */
ssize_t sluice_chan_peek(sluice_chan *chan, void *buffer, size_t size, int64_t timeout);

/* Waits until there is a message, and returns its size. */
ssize_t sluice_chan_wait(sluice_chan *chan, int64_t timeout);

/* Loops over the messages; @size, an ssize_t, is left with the error that ended them. */
#define sluice_chan_for_each(size, chan, buffer, room) \
	for (; ((size) = sluice_chan_take(chan, buffer, room, SLUICE_FOREVER)) >= 0;)

/*
 * Puts up to @count messages.
 *
 * Waits for the first one only, and returns how many it put.
 */
ssize_t sluice_chan_put_many(sluice_chan *chan, const struct iovec *messages, size_t count,
			     int64_t timeout);

/*
 * Takes up to @count messages.
 *
 * Waits for the first one only, and returns how many it took. Sets the iov_len of each buffer that
 * it fills to the message's size.
 */
ssize_t sluice_chan_take_many(sluice_chan *chan, struct iovec *buffers, size_t count,
			      int64_t timeout);

/*
 * Messages written and read where they lie in the ring. Later messages wait behind a reserved one
 * until it is committed or abandoned, or its process dies. Not for a rendezvous.
 */
struct sluice_message {
	void *data; /* aligned to 16 bytes */
	size_t size;
	uint64_t claim[3]; /* private */
};

/*
 * Gives room in the channel for a message of @size bytes, to be written in place.
 *
 * Follow it with sluice_chan_commit() or sluice_chan_abandon().
 */
int sluice_chan_reserve(sluice_chan *chan, size_t size, struct sluice_message *out,
			int64_t timeout);

/*
 * Delivers a reserved message.
 *
 * The size in @message may have been lowered since the reserve.
 */
int sluice_chan_commit(sluice_chan *chan, struct sluice_message *message);

/* Gives up a reserved message, which no taker will see. */
int sluice_chan_abandon(sluice_chan *chan, struct sluice_message *message);

/* Takes the oldest message, to be read in place until sluice_chan_release(). */
int sluice_chan_acquire(sluice_chan *chan, struct sluice_message *out, int64_t timeout);

/* Gives back the room of an acquired message. */
int sluice_chan_release(sluice_chan *chan, struct sluice_message *message);

/*
 * Closes the channel for all its users.
 *
 * @error is NULL for a clean end, and otherwise the reason. The first close wins; a later one does
 * nothing, and gives 0.
 */
int sluice_chan_close(sluice_chan *chan, const char *error);

/* Makes the channel fail if this process ends before it is closed. A child is not bound. */
int sluice_chan_bind(sluice_chan *chan);

/*
 * Gives a descriptor for poll and epoll.
 *
 * It may be level- or edge-triggered: POLLIN if take would not wait, POLLOUT if put would not. It
 * belongs to the handle. After fork(), the child must ask again.
 */
int sluice_chan_fd(sluice_chan *chan);

struct sluice_chan_stat {
	size_t capacity;
	size_t max_size;
	size_t length;			    /* messages buffered */
	unsigned int flags;		    /* SLUICE_CHAN_STREAM */
	unsigned int participants;	    /* handles that have used the shared ring */
	int closed;			    /* 0, or the error that takers get at the end */
	char reason[SLUICE_MAX_REASON + 1]; /* the text that it was closed with */
};

/* Stores the channel's shape and present state. */
int sluice_chan_stat(sluice_chan *chan, struct sluice_chan_stat *out);

/* Conditions. A notify reaches those who wait at that moment, and is not remembered. */
typedef struct sluice_cond sluice_cond;

#define SLUICE_MAX_WAITERS 65536
#define SLUICE_COND_ALL 0x1U

/*
 * Makes a condition.
 *
 * @flags may have SLUICE_CHAN_LOCAL. Otherwise children share the condition.
 */
int sluice_cond_create(unsigned int flags, sluice_cond **out);

/*
 * Waits for a notify.
 *
 * Returns the notifier's error, and stores its value unless @value is NULL.
 */
int sluice_cond_wait(sluice_cond *cond, int64_t *value, int64_t timeout);

/*
 * Wakes the longest waiter or, with SLUICE_COND_ALL, every waiter.
 *
 * They get @value, and @error, which is 0 or -errno. Returns how many it woke.
 */
int sluice_cond_notify(sluice_cond *cond, int64_t value, int error, unsigned int flags);

/* Frees this process's handle on a condition. */
void sluice_cond_free(sluice_cond *cond);

/* Timers. One fires after @delay, and then every @interval; if that is 0, it closes instead. */
typedef struct sluice_timer sluice_timer;

/*
 * Makes a timer that fires after @delay, and then every @interval.
 *
 * If @interval is 0, it fires once and closes. @flags may have SLUICE_CHAN_LOCAL. Otherwise
 * children share the timer.
 */
int sluice_timer_create(int64_t delay, int64_t interval, unsigned int flags, sluice_timer **out);

/*
 * Waits until the timer fires.
 *
 * All waiters wake. Returns how often it has fired since a wait last returned; -EPIPE once closed.
 */
ssize_t sluice_timer_wait(sluice_timer *timer, int64_t timeout);

/* Stops a timer. Its waiters get -EPIPE. */
void sluice_timer_close(sluice_timer *timer);

/* Frees this process's handle on a timer. */
void sluice_timer_free(sluice_timer *timer);

/* Select: wait for several things, and do exactly one. Make each case with a call below. */
struct sluice_case {
	ssize_t result; /* what the plain call would have returned, if this case was taken */
	/* private */
	const struct sluice_case_ops *ops;
	void *object;
	void *data;
	size_t size;
	uint64_t state[2];
};

#define SLUICE_MAX_CASES 128

/* Makes a case of sluice_select() that does sluice_chan_put(). */
struct sluice_case sluice_case_put(sluice_chan *chan, const void *message, size_t size);

/* Makes a case of sluice_select() that does sluice_chan_take(). */
struct sluice_case sluice_case_take(sluice_chan *chan, void *buffer, size_t size);

/* Makes a case of sluice_select() that does sluice_cond_wait(). */
struct sluice_case sluice_case_cond(sluice_cond *cond, int64_t *value);

/* Makes a case of sluice_select() that does sluice_timer_wait(). */
struct sluice_case sluice_case_timer(sluice_timer *timer);

/*
 * Waits for several things, and does exactly one.
 *
 * Returns the index of the case taken, chosen at random among those that are ready. A closed
 * channel is ready, with its error as the result. A case that is all zeros is never ready.
 */
int sluice_select(struct sluice_case *cases, size_t count, int64_t timeout);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
