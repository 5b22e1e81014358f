// SPDX-License-Identifier: MIT
/* Calls: a request that carries a way back, and its reply. */
#include <stdlib.h>

#include "message.h"
#include "os/cancel.h"
#include "os/spin.h"

#define CROWD_YIELD_NS 300000

/* The entry that this thread used last, whose lines are probably still in its cache. */
static FAST_THREAD_LOCAL uint32_t last_call;

/* Each pending call has an event, so that a reply wakes only its own client. */
static struct sluice_event *call_event(sluice_chan *chan, uint32_t index)
{
	return sluice_load(&chan->call_events) + index;
}

static int make_call_events(sluice_chan *chan)
{
	struct sluice_event *events;

	if (likely(sluice_load(&chan->call_events)))
		return 0;
	events = calloc(sluice_ring_max_calls(&chan->link.ring), sizeof(*events));
	if (events && !sluice_cas(&chan->call_events, NULL, events))
		free(events);
	return events ? 0 : -ENOMEM;
}

/* Through the client's own event if that is in this process, where a coroutine may be parked. */
void sluice_chan_notify_client(sluice_chan *chan, struct sluice_call_entry *call)
{
	struct sluice_event *event = &SLUICE_FUTEX_EVENT(&call->answered);

	if (sluice_load(&chan->call_events)) {
		struct sluice_event *own = call_event(chan,
						      call - sluice_call_at(&chan->link.ring, 0));

		if (sluice_load(&own->eventcount))
			event = own;
	}
	sluice_notify_one(event);
}

static int begin_call(sluice_chan *chan, __u64 *token)
{
	struct sluice_ring *ring = &chan->link.ring;
	int error = sluice_call_begin(ring, last_call, token);
	struct sluice_event *event;

	if (error == -ENOBUFS) {
		sluice_chan_repair_dead(chan, SLUICE_PRESENT);
		error = sluice_call_begin(ring, last_call, token);
	}
	if (error)
		return error;
	last_call = sluice_token_index(*token);
	event = call_event(chan, last_call);
	if (!event->eventcount) {
		event->fd = -1;
		event->awaits = SLUICE_LABEL_MESSAGE;
		event->id = chan->link.id;
		event->name = chan->link.name;
		event->local = chan->link.kind == SLUICE_LINK_LOCAL;
		sluice_store(&event->eventcount, &sluice_call_at(ring, last_call)->answered);
	}
	return 0;
}

/* The word `client` of a call that this process has pending. */
static uint64_t client_word(struct sluice_ring *ring, uint64_t token)
{
	return token >> 16 << 32 | SLUICE_CALL_PENDING | sluice_ring_self(ring);
}

/* NULL unless this process has that call pending. */
static struct sluice_call_entry *own_call(sluice_chan *chan, uint64_t token,
					  struct sluice_claim *claim)
{
	struct sluice_ring *ring = &chan->link.ring;
	struct sluice_call_entry *call;

	if (!sluice_chan_joined(chan))
		return NULL;
	call = sluice_call_look(ring, token, claim);
	return call && sluice_load(&call->client) == client_word(ring, token) ? call : NULL;
}

void sluice_chan_call_cancel(sluice_chan *chan, uint64_t call)
{
	struct sluice_ring *ring = &chan->link.ring;
	struct sluice_claim claim;

	if (own_call(chan, call, &claim))
		sluice_call_end(ring, sluice_token_index(call), client_word(ring, call));
}

/* A failure of the channel ends a call. After a clean close, the servers may still reply. */
static int failure(sluice_chan *chan)
{
	int closed = sluice_ring_closed(&chan->link.ring);

	return closed == -EPIPE || (closed == -EOWNERDEAD && chan->taker.follows) ? 0 : closed;
}

static ssize_t read_reply(sluice_chan *chan, struct sluice_claim *claim, void *reply, size_t room)
{
	struct sluice_ring *ring = &chan->link.ring;

	if (sluice_kind(claim->state) <= SLUICE_WRITING)
		return failure(chan) ?: SLUICE_NOT_YET;
	if (sluice_kind(claim->state) == SLUICE_HOLE)
		return sluice_argument(ring, claim->state) == EREMOTEIO ? -EREMOTEIO : -ENOMSG;
	switch (sluice_ring_read(ring, claim)) {
	case 0:
		break;
	case SLUICE_LOST_RACE: /* a mark has gone */
		return SLUICE_NOT_YET;
	default:
		return -EUCLEAN;
	}
	if (claim->size > room)
		return -EMSGSIZE;
	sluice_copy(reply, sluice_payload(ring, claim), claim->size);
	return claim->size;
}

/* A case keeps its call's token in state[0]. */
static ssize_t attempt_reply(struct sluice_case *c)
{
	sluice_chan *chan = c->object;
	struct sluice_ring *ring = &chan->link.ring;
	struct sluice_claim claim;
	ssize_t result;

	if (!own_call(chan, c->state[0], &claim))
		return -EINVAL;
	result = read_reply(chan, &claim, c->data, c->size);
	if (result != SLUICE_NOT_YET && result != -EMSGSIZE)
		sluice_call_end(ring, sluice_token_index(c->state[0]),
				client_word(ring, c->state[0]));
	return result;
}

static bool answered(struct sluice_case *c)
{
	sluice_chan *chan = c->object;
	struct sluice_call_entry *call = sluice_call_at(&chan->link.ring,
							sluice_token_index(c->state[0]));

	return !call || sluice_kind(sluice_load(&call->reply.state)) > SLUICE_WRITING ||
	       failure(chan);
}

static bool always(void *context)
{
	return true;
}

/*
 * When clients far outnumber the CPUs, to spin would keep a server from running, and to sleep would cost it
 * a wake-up for each reply. So they take turns for a while.
 */
static const struct sluice_wait_policy crowd_policy = { .yield = CROWD_YIELD_NS,
							.shares_cpu = always };

static bool crowded(sluice_chan *chan)
{
	uint32_t clients = sluice_calls_used(&chan->link.ring);

	/* The first test spares a lone client the clock. */
	return clients > 2 && clients > 2 * sluice_own_cpus(sluice_now());
}

static int enter_for_reply(struct sluice_case *c, struct sluice_wait *wait,
			   struct sluice_event **event)
{
	struct sluice_claim claim;

	if (!own_call(c->object, c->state[0], &claim))
		return -EINVAL;
	*event = call_event(c->object, sluice_token_index(c->state[0]));
	if (((struct sluice_selection *)wait->context)->count == 1 && !sluice_in_coroutine() &&
	    crowded(c->object))
		wait->policy = &crowd_policy;
	return 0;
}

static const struct sluice_case_ops reply_ops = {
	.attempt = attempt_reply,
	.enter = enter_for_reply,
	.ready = answered,
	.check_peers = sluice_chan_case_check_peers,
};

struct sluice_case sluice_case_reply(sluice_chan *chan, uint64_t call, void *reply, size_t room)
{
	return (struct sluice_case){
		.ops = &reply_ops, .object = chan, .data = reply, .size = room, .state = { call }
	};
}

ssize_t sluice_chan_call_wait(sluice_chan *chan, uint64_t call, void *reply, size_t room,
			      int64_t timeout)
{
	struct sluice_case c = sluice_case_reply(chan, call, reply, room);

	return sluice_await(&c, timeout);
}

/* The arguments of a call, in a form that a cleanup handler can be given. */
struct request {
	sluice_chan *chan;
	struct iovec message;
	void *reply; /* and so on, if the caller @waits */
	size_t room;
	bool waits;
	int64_t timeout;
	__u64 token;
};

static int send_and_wait(void *context)
{
	struct request *request = context;
	struct sluice_put put = { &request->message, 1, .claim.size = request->message.iov_len };
	int64_t timeout = request->timeout, deadline = timeout > 0 ? sluice_deadline(timeout) : 0;
	sluice_chan *chan = request->chan;
	struct sluice_case c;
	int error;

	put.claim.call = request->token;
	error = sluice_chan_done(chan, SLUICE_ROOM, sluice_chan_deliver(chan, &put, timeout));
	sluice_last_event = NULL; /* a client is no stream: it waits for each reply */
	if (error || !request->waits)
		return error;
	c = sluice_case_reply(chan, request->token, request->reply, request->room);
	if (timeout > 0)
		timeout = sluice_most(deadline - sluice_earlier(sluice_now(), deadline), 1);
	return sluice_await_in_turn(&c, timeout);
}

static void cancel_request(void *context)
{
	struct request *request = context;

	sluice_chan_call_cancel(request->chan, request->token);
}

static int make_request(struct request *request)
{
	sluice_chan *chan = request->chan;
	const struct sluice_shape *shape = &sluice_chan_ring(chan)->shape;
	int result;

	if (!shape->capacity || shape->flags & (SLUICE_SHAPE_STREAM | SLUICE_SHAPE_BROADCAST))
		return -EINVAL;
	if (request->message.iov_len > shape->max_size)
		return -EMSGSIZE;
	result = sluice_chan_join_side(chan, SLUICE_ROOM) ?: make_call_events(chan);
	result = result ?: begin_call(chan, &request->token);
	if (result)
		return result;
	result = sluice_with_cleanup(send_and_wait, cancel_request, request);
	if (result < 0)
		cancel_request(request);
	return result;
}

int sluice_chan_call_start(sluice_chan *chan, const void *request, size_t size, int64_t timeout,
			   uint64_t *call)
{
	struct request started = { chan, { (void *)request, size }, .timeout = timeout };
	int error = make_request(&started);

	if (!error)
		*call = started.token;
	return error;
}

ssize_t sluice_chan_call(sluice_chan *chan, const void *request, size_t size, void *reply,
			 size_t room, int64_t timeout)
{
	/* No reply can come in no time, so nothing is sent. */
	if (!timeout)
		return -EAGAIN;
	return make_request(&(struct request){
		chan, { (void *)request, size }, reply, room, true, timeout, 0 });
}

/* Writes the reply in its slot, or else names a buffer there. Drops it if the call is over. */
static int answer(struct sluice_ring *ring, uint64_t token, const void *reply, size_t size)
{
	struct sluice_claim claim = { .size = size };
	struct sluice_call_entry *call;
	bool done = false;

	while (!done && (call = sluice_call_unanswered(ring, token, &claim))) {
		if (!claim.buffer && size <= ring->inline_size && !sluice_slot_marked(&claim)) {
			if (!sluice_ring_begin_write(ring, &claim))
				continue;
			sluice_copy(claim.slot->data, reply, size);
			done = sluice_ring_commit_write(ring, &claim);
			continue;
		}
		if (!claim.buffer) {
			int error = sluice_buffer_alloc(ring, SLUICE_NO_BUFFER, &claim);

			if (error)
				return error == -EAGAIN ? -ENOBUFS : error;
			sluice_copy(sluice_payload(ring, &claim), reply, size);
		}
		done = sluice_buffer_publish(ring, &claim);
	}
	if (done)
		sluice_ring_notify_client(ring, call);
	else if (claim.buffer)
		sluice_buffer_free(ring, &claim);
	return 0;
}

int sluice_chan_reply(sluice_chan *chan, struct sluice_message *request, const void *reply,
		      size_t size)
{
	struct sluice_ring *ring = &chan->link.ring;
	struct sluice_claim claim;
	int error = sluice_chan_held(chan, request, &claim);

	if (!error && size > ring->shape.max_size)
		error = -EMSGSIZE;
	if (!error && claim.call)
		error = answer(ring, claim.call, reply, size);
	if (error)
		return error;
	sluice_hold_release(ring, &claim);
	sluice_chan_used_buffer(chan);
	request->claim[1] = 0;
	sluice_last_event = NULL;
	return sluice_chan_done(chan, SLUICE_MESSAGE, 0);
}
