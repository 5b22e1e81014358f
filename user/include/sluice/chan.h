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
#define SLUICE_MAX_HUGE_MESSAGE 0x7fffffffU /* see sluice_chan_create_with() */
#define SLUICE_MAX_HELD 65536
#define SLUICE_MAX_REASON 511

/* A capacity at which a put never waits. Past 89 million messages it gives -ENOSPC. */
#define SLUICE_UNBOUNDED SIZE_MAX

/* For create: bytes flow as in a pipe, so a take or a read() may have part of a message. */
#define SLUICE_CHAN_STREAM 0x1U
/* For create: open the channel if it exists. -EEXIST then means that it has another shape. */
#define SLUICE_CHAN_OPEN 0x2U
/* For create: for this process's threads and coroutines only, and so made with no system call. */
#define SLUICE_CHAN_LOCAL 0x4U
/* For create: the permissions of a named channel, 0600 if not given. */
#define SLUICE_CHAN_MODE(mode) (0x8U | (mode) << 16)
/* For open: only to take, or only to put. On a device, every call then goes through the kernel. */
#define SLUICE_CHAN_RDONLY 0x10U
#define SLUICE_CHAN_WRONLY 0x20U
/* For create: each subscriber gets every message. Not for a stream, a rendezvous or no bound. */
#define SLUICE_CHAN_BROADCAST 0x40U
/* For create, open and subscribe: wait through a bound process's death for its successor. */
#define SLUICE_CHAN_FOLLOW 0x80U
/* For subscribe: miss messages, rather than hold the putters back. */
#define SLUICE_CHAN_LAG 0x100U

/*
 * Makes a channel for @capacity messages of up to @max_size bytes.
 *
 * With @capacity 0, a put waits until its message is taken. If @name is NULL, the channel is
 * anonymous. A named one stays until it is unlinked. It is the device /dev/sluice/NAME where the
 * module can be used, and otherwise a file in the user's own folder on /dev/shm. While $SLUICE_DIR is
 * set it is a file there, and a name with a slash is a file's path.
 *
 * Gives -EEXIST if a channel has the name, and -ENOSTR if another kind of file has.
 */
int sluice_chan_create(const char *name, size_t capacity, size_t max_size, unsigned int flags,
		       sluice_chan **out);

#define SLUICE_NEVER_ASIDE 65535

struct sluice_chan_options {
	size_t size; /* of this struct */
	size_t capacity;
	size_t max_size;
	unsigned int flags;
	/* A message that comes back so often is set aside: 5 if 0, or SLUICE_NEVER_ASIDE. */
	unsigned int max_returns;
	/* How many may be held, returned or set aside. If 0: 256 MiB of them, and 256 at least. */
	size_t max_held;
};

/*
 * Makes a channel as sluice_chan_create() does, with more choices.
 *
 * Messages may be up to SLUICE_MAX_HUGE_MESSAGE. A channel with no bound, or for messages over
 * SLUICE_MAX_MESSAGE, never uses the module.
 */
int sluice_chan_create_with(const char *name, const struct sluice_chan_options *options,
			    sluice_chan **out);

/*
 * Opens a named channel.
 *
 * @flags may have SLUICE_CHAN_RDONLY or SLUICE_CHAN_WRONLY, and SLUICE_CHAN_FOLLOW.
 */
int sluice_chan_open(const char *name, unsigned int flags, sluice_chan **out);

/* Removes a channel's name. Those who have the channel open keep it. */
int sluice_chan_unlink(const char *name);

/*
 * Calls @each with the name of every channel that needs no path.
 *
 * Stops at a result other than 0, and returns it.
 */
int sluice_chan_list(int (*each)(const char *name, void *context), void *context);

/* Stores the path of the device or file that has @name, and returns its length. */
ssize_t sluice_chan_path(const char *name, char *path, size_t room);

/*
 * Frees the handle, and does not close the channel.
 *
 * Messages that it holds go back, as after a death.
 */
void sluice_chan_free(sluice_chan *chan);

/* Passes a channel over a Unix socket. The sender keeps its handle. */
int sluice_chan_send(sluice_chan *chan, int socket);

/* Makes a handle for the channel that sluice_chan_send() passed over @socket. */
int sluice_chan_receive(int socket, sluice_chan **out);

/* Returns a new descriptor that stands for the channel, for another process to import. */
int sluice_chan_export(sluice_chan *chan);

/* Makes a handle from a descriptor of sluice_chan_export(), which it takes over even if it fails. */
int sluice_chan_import(int fd, sluice_chan **out);

/* Copies a message into the channel, and waits for room if it is full. */
int sluice_chan_put(sluice_chan *chan, const void *message, size_t size, int64_t timeout);

/* Puts one message that is made of @count parts. */
int sluice_chan_putv(sluice_chan *chan, const struct iovec *parts, size_t count, int64_t timeout);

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
 * Messages written and read where they lie in the ring; not at a rendezvous. Later messages wait
 * behind a reserved one until it is committed or abandoned, or its process dies. A held one delays
 * nobody. Each belongs to the handle and the process that got it.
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

/*
 * Holds the oldest message, to be read in place.
 *
 * If this process dies before it releases the message, another taker gets it. On a closed channel, a
 * caller that holds nothing sees the end only once nobody holds anything, so that someone is left to
 * take over. Gives -ENOBUFS at the channel's limit on held messages.
 */
int sluice_chan_acquire(sluice_chan *chan, struct sluice_message *out, int64_t timeout);

/* Acknowledges a held message, which is then gone. */
int sluice_chan_release(sluice_chan *chan, struct sluice_message *message);

/*
 * Gives a held message back, for the next taker.
 *
 * This counts as a return, as its holder's death does. At the fifth, or as the channel's creator chose,
 * the message is set aside instead.
 */
int sluice_chan_requeue(sluice_chan *chan, struct sluice_message *held);

/* Gives back a held message that was not tried, which does not count as a return. */
int sluice_chan_put_back(sluice_chan *chan, struct sluice_message *held);

/* Tells how often a held message has been delivered: 1 the first time. */
unsigned int sluice_chan_deliveries(const struct sluice_message *held);

/*
 * Holds a message that has been set aside.
 *
 * Gives -EAGAIN at once if there is none. Unless it is released, the message is set aside again.
 */
int sluice_chan_acquire_aside(sluice_chan *chan, struct sluice_message *out);

/*
 * Subscribes to a broadcast.
 *
 * The handle @out takes every message that is put from now on, until it is freed or its process dies.
 * Putters wait for it, unless @flags has SLUICE_CHAN_LAG. Without that flag it can also acquire, one
 * message at a time. After fork() it belongs to the process that used it last, and gives -ESTALE once
 * that has freed it or died.
 */
int sluice_chan_subscribe(sluice_chan *chan, unsigned int flags, sluice_chan **out);

/* Tells how many messages a subscriber that lags has missed so far. */
uint64_t sluice_chan_missed(sluice_chan *subscriber);

/*
 * Sends a request, and waits for its own reply.
 *
 * Returns the reply's size. Not for a rendezvous, a stream or a broadcast. If a server dies, another
 * gets the request. Gives -ENOMSG if the request was taken or released with no reply, -EREMOTEIO if it
 * was set aside, and -EMSGSIZE if the reply is over @room. A request that was sent may still be served
 * after its call has failed; the reply is then dropped. With @timeout 0, nothing is sent.
 */
ssize_t sluice_chan_call(sluice_chan *chan, const void *request, size_t size, void *reply,
			 size_t room, int64_t timeout);

/*
 * Answers a request that is held, and releases it.
 *
 * A reply that nobody waits for is dropped. After an error, the request is still held.
 */
int sluice_chan_reply(sluice_chan *chan, struct sluice_message *request, const void *reply,
		      size_t size);

/*
 * Sends a request, and does not wait for its reply.
 *
 * @timeout is for room in the channel. End the call that is stored in @call with
 * sluice_chan_call_wait(), sluice_case_reply() or sluice_chan_call_cancel().
 */
int sluice_chan_call_start(sluice_chan *chan, const void *request, size_t size, int64_t timeout,
			   uint64_t *call);

/*
 * Waits for the reply to a call that was started.
 *
 * Returns as sluice_chan_call() does. After -EMSGSIZE, or an error of the wait itself such as
 * -ETIMEDOUT, the call is still pending.
 */
ssize_t sluice_chan_call_wait(sluice_chan *chan, uint64_t call, void *reply, size_t room,
			      int64_t timeout);

/* Ends a call that was started, and drops its reply. */
void sluice_chan_call_cancel(sluice_chan *chan, uint64_t call);

/*
 * Closes the channel for all its users.
 *
 * @error is NULL for a clean end, and otherwise the reason. The first close wins; a later one does
 * nothing, and gives 0.
 */
int sluice_chan_close(sluice_chan *chan, const char *error);

/*
 * Makes the channel fail if this process ends before it is closed.
 *
 * A child is not bound. On a named channel that has failed in this way, the caller is the successor,
 * and opens it again. A taker that has not heard of the death still gets -EOWNERDEAD once, when it next
 * finds no message.
 */
int sluice_chan_bind(sluice_chan *chan);

/*
 * Forks a child that is bound to the channel from its start.
 *
 * Returns as fork() does, but -errno on failure.
 */
pid_t sluice_chan_fork(sluice_chan *chan);

/*
 * Gives a descriptor for poll and epoll.
 *
 * It may be level- or edge-triggered: POLLIN if take would not wait, POLLOUT if put would not. It
 * belongs to the handle. After fork(), the child must ask again. It shows the end of the channel only
 * once no message is held.
 */
int sluice_chan_fd(sluice_chan *chan);

struct sluice_chan_stat {
	size_t capacity;
	size_t max_size;
	size_t length;			    /* messages buffered */
	unsigned int flags;		    /* SLUICE_CHAN_STREAM or SLUICE_CHAN_BROADCAST */
	unsigned int participants;	    /* handles that have used the shared ring */
	int closed;			    /* 0, or the error that takers get at the end */
	char reason[SLUICE_MAX_REASON + 1]; /* the text that it was closed with */
};

/* Stores the channel's shape and present state. */
int sluice_chan_stat(sluice_chan *chan, struct sluice_chan_stat *out);

struct sluice_chan_counters {
	size_t size;	      /* of this struct: the caller sets it */
	uint64_t length;      /* messages that wait for a taker */
	uint64_t bytes;	      /* in those */
	uint64_t memory;      /* that the channel has now */
	uint64_t put;	      /* in all */
	uint64_t taken;	      /* in all: taken, released, or had by every subscriber */
	uint64_t held;	      /* now */
	uint64_t returned;    /* of the length, those that have been given back */
	uint64_t redelivered; /* in all: returns that did not set their message aside */
	uint64_t aside;	      /* now */
	uint64_t max_held;
	uint64_t max_returns;
	uint64_t subscribers;
	uint64_t restarts;
};

/* Counts what a channel has in it, and what has passed through. It looks at each message. */
int sluice_chan_counters(sluice_chan *chan, struct sluice_chan_counters *out);

#define SLUICE_PARTICIPANT_BOUND 0x1U
#define SLUICE_PARTICIPANT_TAKING 0x2U	/* it waits for a message */
#define SLUICE_PARTICIPANT_PUTTING 0x4U /* it waits for room */
#define SLUICE_PARTICIPANT_CALLING 0x8U /* it has a call pending */
#define SLUICE_PARTICIPANT_SUBSCRIBED 0x10U

/* One handle in one process. Whether it waits is said of its thread that last began or ended a wait. */
struct sluice_participant {
	size_t size; /* of this struct: the caller sets the first one's */
	pid_t pid;   /* in its own namespace; 0 stands for all who use only the device */
	char name[16];
	unsigned int flags; /* SLUICE_PARTICIPANT_* */
	uint64_t held;
	int64_t held_for; /* ns, the longest */
	uint64_t lag;	  /* how many messages it is behind, as a subscriber */
};

/* Stores up to @count of a channel's participants, and returns how many there are. */
ssize_t sluice_chan_participants(sluice_chan *chan, struct sluice_participant *out, size_t count);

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

/* Makes a case of sluice_select() that does sluice_chan_acquire(). */
struct sluice_case sluice_case_acquire(sluice_chan *chan, struct sluice_message *out);

/* Makes a case of sluice_select() that does sluice_chan_call_wait(). */
struct sluice_case sluice_case_reply(sluice_chan *chan, uint64_t call, void *reply, size_t room);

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
