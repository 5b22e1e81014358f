// SPDX-License-Identifier: MIT
#include "mailbox.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#include "os/cancel.h"
#include "os/socket.h"
#include "shared/eventcount.h"

#define INBOX_SLOTS 64

_Static_assert(sizeof(struct header) == 64, "a header is one cache line, with no padding");

int inbox_create(sluice_chan **out)
{
	struct sluice_chan_options options = { .size = sizeof(options),
					       .capacity = INBOX_SLOTS,
					       .max_size = sizeof(struct piece),
					       .max_held = 1 };

	return sluice_chan_create_with(NULL, &options, out);
}

void inbox_signal_wake(struct inbox_signal *signal)
{
	__atomic_add_fetch(&signal->wakes, 1, __ATOMIC_SEQ_CST);
	sluice_notify_one(&SLUICE_FUTEX_EVENT(&signal->eventcount));
}

static struct peer *init_peer(struct peer *peer, int id)
{
	*peer = (struct peer){ .id = id };
	TAILQ_INIT(&peer->backlog);
	return peer;
}

static struct peer *add_peer(struct mailbox *mailbox, size_t index)
{
	if (index >= mailbox->nr_peers) {
		size_t count = 2 * (index + 1);
		struct peer **peers = reallocarray(mailbox->peers, count, sizeof(*peers));

		if (!peers)
			return NULL;
		mailbox->peers = peers;
		while (mailbox->nr_peers < count)
			peers[mailbox->nr_peers++] = NULL;
	}
	mailbox->peers[index] = malloc(sizeof(struct peer));
	return mailbox->peers[index];
}

struct peer *mailbox_peer(struct mailbox *mailbox, int id)
{
	size_t index = id - GATEWAY;
	struct peer *peer;

	if (index < mailbox->nr_peers && mailbox->peers[index])
		return mailbox->peers[index];
	peer = add_peer(mailbox, index);
	if (peer)
		return init_peer(peer, id);
	mailbox->out_of_memory = true;
	init_peer(&mailbox->no_peer, id)->dead = true;
	return &mailbox->no_peer;
}

bool mailbox_is_dead(const struct mailbox *mailbox, int id)
{
	size_t index = id - GATEWAY;

	return index < mailbox->nr_peers && mailbox->peers[index] && mailbox->peers[index]->dead;
}

/* Ids are never reused, so the dead pile up: remember how far each run of them reaches. */
int mailbox_skip_dead(struct mailbox *mailbox, int id)
{
	int next = id;

	while (mailbox_is_dead(mailbox, next))
		next = mailbox_peer(mailbox, next)->skip_to ?: next + 1;
	if (next != id)
		mailbox_peer(mailbox, id)->skip_to = next;
	return next;
}

static void set_inbox(struct mailbox *mailbox, int id, sluice_chan *inbox, int index)
{
	mailbox_peer(mailbox, id)->inbox = inbox;
	mailbox_peer(mailbox, id)->signal = &mailbox->local->signals[index];
}

void mailbox_init(struct mailbox *mailbox, const struct local_rank *local, int self,
		  sluice_chan *inbox, int index)
{
	*mailbox = (struct mailbox){ .local = local,
				     .self = self,
				     .last_id = MAX(self, SLUICE_MASTER),
				     .inbox = inbox,
				     .signal = &local->signals[index],
				     .heap = local->heap };
	mailbox->heap.self = self;
	set_inbox(mailbox, SLUICE_MASTER, local->master_inbox, MASTER_INDEX);
	set_inbox(mailbox, GATEWAY, local->gateway_inbox, GATEWAY_INDEX);
}

static void drop_backlog(struct peer *peer)
{
	if (!TAILQ_EMPTY(&peer->backlog))
		LIST_REMOVE(peer, delayed);
	messages_free(&peer->backlog);
}

static void disconnect(struct peer *peer)
{
	drop_backlog(peer);
	message_free(peer->arriving);
	peer->arriving = NULL;
	if (peer->inbox && peer->id > SLUICE_MASTER)
		sluice_chan_free(peer->inbox);
	peer->inbox = NULL;
}

void mailbox_destroy(struct mailbox *mailbox)
{
	for (size_t i = 0; i < mailbox->nr_peers; i++) {
		if (mailbox->peers[i])
			disconnect(mailbox->peers[i]);
		free(mailbox->peers[i]);
	}
	free(mailbox->peers);
	heap_drop_views(&mailbox->heap);
}

static bool is_dead(void *mailbox, int id)
{
	return mailbox_is_dead(mailbox, id);
}

void mailbox_mark_dead(struct mailbox *mailbox, int id, int status)
{
	struct peer *peer = mailbox_peer(mailbox, id);

	peer->dead = true;
	peer->status = status;
	disconnect(peer);
	heap_forget(&mailbox->heap, is_dead, mailbox);
}

static int ask_directory(const struct local_rank *local, struct peer *peer, int question,
			 int answer)
{
	SLUICE_DEFER_CANCEL();
	int index, error;
	ssize_t got;

	do
		error = sluice_fd_send(local->directory, question, &peer->id, sizeof(peer->id));
	while (error == -EINTR);
	close(question);
	if (error)
		return error == -EPIPE || error == -ECONNRESET ? -ESRCH : error;
	got = TEMP_FAILURE_RETRY(read(answer, &index, sizeof(index)));
	if (got != sizeof(index))
		return -EAGAIN;
	if (index < 0)
		return index;
	peer->signal = &local->signals[index];
	return sluice_chan_receive(answer, &peer->inbox);
}

int mailbox_connect(struct mailbox *mailbox, struct peer *peer)
{
	int ends[2], error;

	if (peer->inbox || peer->dead)
		return peer->dead ? -ESRCH : 0;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return -errno;
	error = ask_directory(mailbox->local, peer, ends[0], ends[1]);
	close(ends[1]);
	return error;
}

/* Puts the message's next piece, or a hold on all of its bytes. Returns false if there is no room. */
static bool put_piece(struct mailbox *mailbox, struct peer *peer, struct message *message)
{
	struct header *header = &message->header;
	struct value *value = message->value;
	bool urgent = header->flags & MSG_URGENT;
	struct iovec parts[] = { { header, sizeof(*header) },
				 { (char *)value_data(value) + message->moved,
				   MIN(header->size - message->moved, PIECE_SIZE) } };

	/* The hold is kept for the next try. If the peer dies first, it is dropped with its others. */
	if (value && value->heap && !message->moved && !(header->flags & MSG_SHARED)) {
		header->hold = heap_lend(value->heap, &value->lease, peer->id);
		header->flags |= header->hold >= 0 ? MSG_SHARED : 0;
	}
	if (header->flags & MSG_SHARED)
		parts[1].iov_len = 0;
	if (urgent)
		__atomic_add_fetch(&peer->signal->due, 1, __ATOMIC_SEQ_CST);
	if (sluice_chan_putv(peer->inbox, parts, ARRAY_SIZE(parts), 0)) {
		if (urgent)
			__atomic_sub_fetch(&peer->signal->due, 1, __ATOMIC_RELAXED);
		return false;
	}
	message->moved += header->flags & MSG_SHARED ? header->size : parts[1].iov_len;
	mailbox->pieces_sent++;
	return true;
}

/* Returns false if the message has to wait. */
static bool deliver(struct mailbox *mailbox, struct peer *peer, struct message *message)
{
	int error = mailbox_connect(mailbox, peer);

	mailbox->out_of_memory |= error == -ENOMEM;
	if (error)
		return error == -ESRCH;
	do {
		if (!put_piece(mailbox, peer, message)) {
			inbox_signal_wake(peer->signal);
			return false;
		}
	} while (message->moved < message->header.size);

	/*
	 * Every sender looks, as an urgent message may have been stuck behind its slot. The put's
	 * barrier pairs with the one in stop_listening().
	 */
	if (sluice_load(&peer->signal->due) && !sluice_load(&peer->signal->listening))
		inbox_signal_wake(peer->signal);
	return true;
}

static void flush_peer(struct mailbox *mailbox, struct peer *peer)
{
	while (!TAILQ_EMPTY(&peer->backlog)) {
		if (!deliver(mailbox, peer, TAILQ_FIRST(&peer->backlog)))
			return;
		message_free(messages_pop(&peer->backlog));
	}
	LIST_REMOVE(peer, delayed);
}

bool mailbox_flush(struct mailbox *mailbox)
{
	struct peer *peer, *next;

	for (peer = LIST_FIRST(&mailbox->delayed); peer; peer = next) {
		next = LIST_NEXT(peer, delayed);
		flush_peer(mailbox, peer);
	}
	return !LIST_EMPTY(&mailbox->delayed);
}

void mailbox_forward(struct mailbox *mailbox, struct message *message)
{
	struct header *header = &message->header;
	int hop = header->rank == mailbox->local->rank ? header->to : GATEWAY;
	struct peer *peer;

	if (hop == FORKSERVER) {
		/* The fork server waits for nobody, so this is brief. The pool notices if it is gone. */
		TEMP_FAILURE_RETRY(
			send(mailbox->local->commands, header, sizeof(*header), MSG_NOSIGNAL));
		message_free(message);
		return;
	}
	peer = mailbox_peer(mailbox, hop);
	header->size = value_size(message->value);
	header->hop = mailbox->self;
	header->flags &= ~MSG_SHARED;
	message->moved = 0;
	if (TAILQ_EMPTY(&peer->backlog))
		LIST_INSERT_HEAD(&mailbox->delayed, peer, delayed);
	TAILQ_INSERT_TAIL(&peer->backlog, message, link);
	flush_peer(mailbox, peer);
}

void mailbox_send(struct mailbox *mailbox, struct message *message)
{
	struct header *header;

	if (!message || mailbox->out_of_memory) {
		mailbox->out_of_memory = true;
		message_free(message);
		return;
	}
	header = &message->header;
	if (header->to >= SLUICE_MASTER)
		header->rank = rank_of(mailbox->local, header->to);
	header->from = mailbox->self;
	header->last_id = mailbox->last_id;
	mailbox->sent_bytes += value_size(message->value);
	mailbox_forward(mailbox, message);
}

static struct message *start_message(struct mailbox *mailbox, const struct header *header)
{
	struct message *message = message_new(header, NULL);

	if (!message)
		return NULL;
	if (header->flags & MSG_SHARED) {
		message->value = value_accept(&mailbox->heap, header->hold, header->size);
		message->moved = header->size;
	} else if (header->size) {
		message->value = value_new(&mailbox->heap, header->size);
	}
	if (header->size && !message->value)
		message->header.error = -ENOMEM;
	return message;
}

/* Returns the message if the piece that was just received, of @piece bytes, completes it. */
static struct message *assemble(struct mailbox *mailbox, size_t piece)
{
	const struct header *header = &mailbox->received.header;
	struct peer *peer = mailbox_peer(mailbox, header->hop);
	struct message *message = peer->arriving ?: start_message(mailbox, header);

	if (header->flags & MSG_URGENT)
		__atomic_sub_fetch(&mailbox->signal->due, 1, __ATOMIC_RELAXED);
	if (!message || mailbox->out_of_memory) {
		mailbox->out_of_memory = true;
		message_free(message);
		peer->arriving = NULL;
		return NULL;
	}
	if (message->value && piece)
		memcpy(message->value->data + message->moved, mailbox->received.bytes, piece);
	message->moved += piece;
	peer->arriving = message->moved < message->header.size ? message : NULL;
	return peer->arriving ? NULL : message;
}

struct message *mailbox_receive(struct mailbox *mailbox, int64_t timeout)
{
	struct message *message = NULL;

	while (!message) {
		ssize_t size = sluice_chan_take(mailbox->inbox, &mailbox->received,
						sizeof(mailbox->received), timeout);

		if (size < 0)
			return NULL;
		message = assemble(mailbox, size - sizeof(struct header));
	}
	mailbox->last_id = MAX(mailbox->last_id, message->header.last_id);
	mailbox->received_bytes += message->header.size;
	return message;
}
