// SPDX-License-Identifier: MIT
#include "post.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#define INBOX_SLOTS 64
#define MIN_NAP_NS 20000
#define MAX_NAP_NS 10000000

_Static_assert(sizeof(struct message) == 64, "a header is one cache line, with no padding");

int inbox_create(sluice_chan **out)
{
	return sluice_chan_create(NULL, INBOX_SLOTS, sizeof(struct message) + PIECE_SIZE, 0, out);
}

void porch_ring(struct porch *porch)
{
	sluice_fence(); /* pairs with sluice_eventcount_arm() in the service thread */
	sluice_notify(&SLUICE_FUTEX_EVENT(&porch->eventcount));
}

struct peer *post_peer(struct post *post, int id)
{
	size_t index = id - GATEWAY;

	if (index >= post->nr_peers) {
		size_t count = 2 * (index + 1);

		post->peers = pool_must(reallocarray(post->peers, count, sizeof(*post->peers)));
		while (post->nr_peers < count)
			post->peers[post->nr_peers++] = NULL;
	}
	if (!post->peers[index]) {
		post->peers[index] = pool_must(calloc(1, sizeof(struct peer)));
		post->peers[index]->id = id;
		TAILQ_INIT(&post->peers[index]->backlog);
	}
	return post->peers[index];
}

bool post_is_dead(const struct post *post, int id)
{
	size_t index = id - GATEWAY;

	return index < post->nr_peers && post->peers[index] && post->peers[index]->dead;
}

static void introduce(struct post *post, int id, sluice_chan *inbox, int porch)
{
	post_peer(post, id)->inbox = inbox;
	post_peer(post, id)->porch = &post->site->porches[porch];
}

void post_init(struct post *post, const struct site *site, int self, sluice_chan *inbox, int porch)
{
	*post = (struct post){ .site = site,
			       .self = self,
			       .last_id = MAX(self, SLUICE_MASTER),
			       .inbox = inbox,
			       .porch = &site->porches[porch],
			       .heap = site->heap };
	post->heap.self = self;
	introduce(post, SLUICE_MASTER, site->master_inbox, MASTER_PORCH);
	introduce(post, GATEWAY, site->gateway_inbox, GATEWAY_PORCH);
}

static void drop_backlog(struct peer *peer)
{
	if (!TAILQ_EMPTY(&peer->backlog))
		LIST_REMOVE(peer, delayed);
	letters_free(&peer->backlog);
}

static void disconnect(struct peer *peer)
{
	drop_backlog(peer);
	letter_free(peer->arriving);
	peer->arriving = NULL;
	if (peer->inbox && peer->id > SLUICE_MASTER)
		sluice_chan_free(peer->inbox);
	peer->inbox = NULL;
}

void post_destroy(struct post *post)
{
	for (size_t i = 0; i < post->nr_peers; i++) {
		if (post->peers[i])
			disconnect(post->peers[i]);
		free(post->peers[i]);
	}
	free(post->peers);
	heap_drop_views(&post->heap);
}

static bool is_dead(void *post, int id)
{
	return post_is_dead(post, id);
}

void post_bury(struct post *post, int id, int status)
{
	struct peer *peer = post_peer(post, id);

	peer->dead = true;
	peer->status = status;
	disconnect(peer);
	heap_forget(&post->heap, is_dead, post);
}

static int ask_directory(const struct site *site, struct peer *peer, int question, int answer)
{
	int porch, error;
	ssize_t got;

	do
		error = sluice_fd_send(site->directory, question, &peer->id, sizeof(peer->id));
	while (error == -EINTR);
	close(question);
	if (error)
		return error == -EPIPE || error == -ECONNRESET ? -ESRCH : error;
	got = TEMP_FAILURE_RETRY(read(answer, &porch, sizeof(porch)));
	if (got != sizeof(porch))
		return -EAGAIN;
	if (porch < 0)
		return porch;
	peer->porch = &site->porches[porch];
	return sluice_chan_receive(answer, &peer->inbox);
}

int post_connect(struct post *post, struct peer *peer)
{
	int ends[2], error;

	if (peer->inbox || peer->dead)
		return peer->dead ? -ESRCH : 0;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return -errno;
	error = ask_directory(post->site, peer, ends[0], ends[1]);
	close(ends[1]);
	return error;
}

/* Fills a slot with the letter's next piece, or with a loan of all its bytes. */
static void fill(struct post *post, struct peer *peer, struct letter *letter,
		 struct sluice_message *slot)
{
	struct value *value = letter->value;
	struct message *head = slot->data;
	size_t piece = slot->size - sizeof(*head);

	*head = letter->head;
	head->hop = post->self;
	head->flags &= ~MSG_SHARED;
	if (value && value->heap && !letter->moved) {
		head->hold = heap_lend(value->heap, &value->lease, peer->id);
		if (head->hold >= 0) {
			head->flags |= MSG_SHARED;
			slot->size = sizeof(*head);
			letter->moved = value->size;
			return;
		}
	}
	memcpy(head + 1, value_data(value) + letter->moved, piece);
	letter->moved += piece;
}

/* Returns false if the letter has to wait. */
static bool deliver(struct post *post, struct peer *peer, struct letter *letter)
{
	int error = post_connect(post, peer);

	if (error)
		return error == -ESRCH;
	do {
		size_t piece = MIN(letter->head.size - letter->moved, PIECE_SIZE);
		struct sluice_message slot;

		if (sluice_chan_reserve(peer->inbox, sizeof(struct message) + piece, &slot, 0)) {
			porch_ring(peer->porch);
			return false;
		}
		fill(post, peer, letter, &slot);
		if (letter->head.flags & MSG_URGENT)
			__atomic_add_fetch(&peer->porch->due, 1, __ATOMIC_SEQ_CST);
		sluice_chan_commit(peer->inbox, &slot);
		post->nap = 0;
	} while (letter->moved < letter->head.size);

	/*
	 * Every sender looks, as an urgent letter may have been stuck behind its slot. The commit's
	 * barrier pairs with the one in stop_listening().
	 */
	if (sluice_load(&peer->porch->due) && !sluice_load(&peer->porch->listening))
		porch_ring(peer->porch);
	return true;
}

static void flush_peer(struct post *post, struct peer *peer)
{
	while (!TAILQ_EMPTY(&peer->backlog)) {
		if (!deliver(post, peer, TAILQ_FIRST(&peer->backlog)))
			return;
		letter_free(letters_pop(&peer->backlog));
	}
	LIST_REMOVE(peer, delayed);
}

int64_t post_flush(struct post *post)
{
	struct peer *peer, *next;

	for (peer = LIST_FIRST(&post->delayed); peer; peer = next) {
		next = LIST_NEXT(peer, delayed);
		flush_peer(post, peer);
	}
	if (LIST_EMPTY(&post->delayed))
		return SLUICE_FOREVER;
	post->nap = MIN(MAX(post->nap + post->nap / 4, MIN_NAP_NS), MAX_NAP_NS);
	return post->nap;
}

void post_forward(struct post *post, struct letter *letter)
{
	struct message *head = &letter->head;
	int hop = head->rank == post->site->rank ? head->to : GATEWAY;
	struct peer *peer;

	if (hop == KEEPER) {
		/* The keeper waits for nobody, so this is brief. The pool notices if it is gone. */
		TEMP_FAILURE_RETRY(send(post->site->orders, head, sizeof(*head), MSG_NOSIGNAL));
		letter_free(letter);
		return;
	}
	peer = post_peer(post, hop);
	head->size = value_size(letter->value);
	letter->moved = 0;
	if (TAILQ_EMPTY(&peer->backlog))
		LIST_INSERT_HEAD(&post->delayed, peer, delayed);
	TAILQ_INSERT_TAIL(&peer->backlog, letter, link);
	flush_peer(post, peer);
}

void post_send(struct post *post, struct letter *letter)
{
	struct message *head = &letter->head;

	if (head->to >= SLUICE_MASTER)
		head->rank = rank_of(post->site, head->to);
	head->from = post->self;
	head->last_id = post->last_id;
	post->sent_bytes += value_size(letter->value);
	post_forward(post, letter);
}

static struct letter *open_letter(struct post *post, const struct message *head)
{
	struct letter *letter = letter_new(head, NULL);

	if (head->flags & MSG_SHARED) {
		letter->value = value_accept(&post->heap, head->hold, head->size);
		letter->moved = head->size;
	} else if (head->size) {
		letter->value = value_new(&post->heap, head->size);
	}
	if (head->size && !letter->value)
		letter->head.error = -ENOMEM;
	return letter;
}

/* Returns the letter if this slot completes it. */
static struct letter *assemble(struct post *post, const struct sluice_message *slot)
{
	const struct message *head = slot->data;
	struct peer *peer = post_peer(post, head->hop);
	struct letter *letter = peer->arriving ?: open_letter(post, head);
	size_t piece = slot->size - sizeof(*head);

	if (head->flags & MSG_URGENT)
		__atomic_sub_fetch(&post->porch->due, 1, __ATOMIC_RELAXED);
	if (letter->value && piece)
		memcpy(letter->value->data + letter->moved, head + 1, piece);
	letter->moved += piece;
	peer->arriving = letter->moved < letter->head.size ? letter : NULL;
	return peer->arriving ? NULL : letter;
}

struct letter *post_receive(struct post *post, int64_t timeout)
{
	struct letter *letter = NULL;
	struct sluice_message slot;

	while (!letter) {
		if (sluice_chan_acquire(post->inbox, &slot, timeout))
			return NULL;
		letter = assemble(post, &slot);
		sluice_chan_release(post->inbox, &slot);
	}
	post->last_id = MAX(post->last_id, letter->head.last_id);
	post->received_bytes += letter->head.size;
	return letter;
}
