// SPDX-License-Identifier: MIT
#include "gateway.h"

#include <errno.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>

#include "keeper.h"
#include "thread.h"

/*
 * MPI can only be polled, and its own waits spin. So the gateway sleeps on its inbox between looks,
 * for a fraction of the time since anything happened: that fraction is what it adds to any delay.
 */
#define NAP_FRACTION 4
#define MIN_NAP_NS 10000
#define MAX_NAP_NS 4000000
/* While a large value is on its way, each look moves a socket buffer's worth. */
#define MAX_BULK_NAP_NS 100000
#define MAX_IN_FLIGHT 256

/* A value that fits travels with its header. A larger one follows it, straight from its memory. */
enum {
	HEAD_TAG,
	BULK_TAG
};

struct parcel {
	struct message head;
	char bytes[PIECE_SIZE];
};

struct gateway {
	struct post post;
	const struct transport *mpi;
	pthread_t thread;
	sem_t started;
	int error;
	/* In order, each with its transfer as @extra, or NULL if that has ended */
	struct letters leaving, arriving;
	unsigned int nr_leaving;
	struct parcel parcel;
	struct transfer *next_parcel;
	bool stopping;
	int nr_stopped; /* other gateways that will send no more */
};

/* The letter keeps @value, at which MPI is looking, until the transfer has ended. */
static void transmit(struct gateway *gateway, const struct message *head, int tag,
		     struct value *value)
{
	struct letter *letter = letter_new(head, value);

	letter->extra = gateway->mpi->send(head->rank, tag, value->data, value->size);
	TAILQ_INSERT_TAIL(&gateway->leaving, letter, link);
	gateway->nr_leaving++;
}

static void export(struct gateway *gateway, struct message head, struct value *value)
{
	size_t enclosed = value_size(value) <= PIECE_SIZE ? value_size(value) : 0;
	struct value *parcel =
		pool_must(value_new(&gateway->post.heap, sizeof(struct message) + enclosed));

	head.size = value_size(value);
	head.hop = gateway->post.site->rank; /* between gateways, the hop is a rank */
	memcpy(mempcpy(parcel->data, &head, sizeof(head)), value_data(value), enclosed);
	transmit(gateway, &head, HEAD_TAG, parcel);
	if (head.size > enclosed)
		transmit(gateway, &head, BULK_TAG, value_get(value));
}

/* MPI may end only once nothing is in flight, so each gateway's last word to each other is this. */
static void stop(struct gateway *gateway)
{
	const struct site *site = gateway->post.site;
	struct message last = { .kind = MSG_STOP, .to = GATEWAY };

	if (gateway->stopping)
		return;
	gateway->stopping = true;
	for (last.rank = 0; last.rank < site->ranks; last.rank++)
		if (last.rank != site->rank)
			export(gateway, last, NULL);
}

static bool take_from_rank(struct gateway *gateway, int64_t timeout)
{
	struct letter *letter = post_receive(&gateway->post, timeout);

	if (!letter)
		return false;
	if (letter->head.kind == MSG_STOP)
		stop(gateway);
	else if (letter->head.to == GATEWAY)
		post_bury(&gateway->post, letter->head.subject, letter->head.detail);
	else if (!gateway->stopping)
		export(gateway, letter->head, letter->value);
	letter_free(letter);
	return true;
}

static void expect_parcel(struct gateway *gateway)
{
	gateway->next_parcel = NULL;
	if (gateway->nr_stopped < gateway->post.site->ranks - 1)
		gateway->next_parcel = gateway->mpi->receive(
			TRANSPORT_ANY_RANK, HEAD_TAG, &gateway->parcel, sizeof(struct parcel));
}

static void import(struct gateway *gateway, const struct parcel *parcel)
{
	struct letter *letter = letter_new(&parcel->head, NULL);
	size_t size = parcel->head.size;

	if (size)
		letter->value = pool_must(value_new(&gateway->post.heap, size));
	if (size > PIECE_SIZE)
		letter->extra = gateway->mpi->receive(parcel->head.hop, BULK_TAG,
						      letter->value->data, size);
	else if (size)
		memcpy(letter->value->data, parcel->bytes, size);
	TAILQ_INSERT_TAIL(&gateway->arriving, letter, link);
}

static bool take_from_mpi(struct gateway *gateway)
{
	if (!gateway->next_parcel || !gateway->mpi->test(gateway->next_parcel))
		return false;
	if (gateway->parcel.head.kind == MSG_STOP) {
		gateway->nr_stopped++;
		stop(gateway);
	} else {
		import(gateway, &gateway->parcel);
	}
	expect_parcel(gateway);
	return true;
}

static struct letter *pop_ended(struct gateway *gateway, struct letters *letters)
{
	struct letter *first = TAILQ_FIRST(letters);

	if (!first || (first->extra && !gateway->mpi->test(first->extra)))
		return NULL;
	return letters_pop(letters);
}

static bool finish_transfers(struct gateway *gateway)
{
	struct letter *letter;
	bool any = false;

	for (; (letter = pop_ended(gateway, &gateway->leaving)); any = true) {
		letter_free(letter);
		gateway->nr_leaving--;
	}
	for (; (letter = pop_ended(gateway, &gateway->arriving)); any = true)
		post_forward(&gateway->post, letter);
	return any;
}

static bool in_transit(const struct gateway *gateway)
{
	return gateway->nr_leaving || !TAILQ_EMPTY(&gateway->arriving);
}

/* Returns whether a letter came. MPI slows down with very many sends pending, so they wait here. */
static bool rest(struct gateway *gateway, int64_t nap)
{
	if (gateway->nr_leaving < MAX_IN_FLIGHT)
		return take_from_rank(gateway, nap);
	if (nap)
		sluice_sleep(NULL, NULL, 0, sluice_deadline(nap));
	return false;
}

static void carry(struct gateway *gateway)
{
	int64_t last_event = sluice_now(), next_peer_check = 0;

	expect_parcel(gateway);
	while (gateway->next_parcel || in_transit(gateway)) {
		bool busy = take_from_mpi(gateway);
		int64_t now = sluice_now(),
			nap = MAX((now - last_event) / NAP_FRACTION, MIN_NAP_NS);

		busy |= finish_transfers(gateway);
		post_flush(&gateway->post);
		nap = MIN(nap, in_transit(gateway) ? MAX_BULK_NAP_NS : MAX_NAP_NS);
		if (rest(gateway, busy ? 0 : nap) || busy)
			last_event = sluice_now();
		if (now < next_peer_check)
			continue;
		next_peer_check = now + SLUICE_PEER_CHECK_NS;
		if (keeper_is_lost(gateway->post.site)) {
			fprintf(stderr,
				"sluice: rank %d has lost its workers, which ends the job\n",
				gateway->post.site->rank);
			gateway->mpi->abort();
		}
	}
}

static void *run(void *context)
{
	struct gateway *gateway = context;
	const struct site *site = gateway->post.site;
	int rank, ranks;

	gateway->mpi->start(&rank, &ranks);
	if (rank != site->rank || ranks != site->ranks) {
		fprintf(stderr,
			"sluice: started as rank %d of %d, but MPI says %d of %d: set SLUICE_MPI to the launcher's MPI, or give srun --mpi=pmix\n",
			site->rank, site->ranks, rank, ranks);
		gateway->error = -ELIBBAD;
	}
	sem_post(&gateway->started);
	prctl(PR_SET_TIMERSLACK, MIN_NAP_NS / 2);
	if (!gateway->error)
		carry(gateway);
	gateway->mpi->stop();
	return NULL;
}

static void destroy(struct gateway *gateway)
{
	post_destroy(&gateway->post);
	free(gateway);
}

int gateway_start(const struct site *site, const struct transport *transport, struct gateway **out)
{
	struct gateway *gateway = calloc(1, sizeof(*gateway));
	int error;

	if (!gateway)
		return -ENOMEM;
	post_init(&gateway->post, site, GATEWAY, site->gateway_inbox, GATEWAY_PORCH);
	gateway->mpi = transport;
	TAILQ_INIT(&gateway->leaving);
	TAILQ_INIT(&gateway->arriving);
	sem_init(&gateway->started, 0, 0);
	error = pool_thread(&gateway->thread, "pool-gateway", run, gateway);
	if (error) {
		destroy(gateway);
		return error;
	}
	TEMP_FAILURE_RETRY(sem_wait(&gateway->started));
	error = gateway->error;
	if (error)
		gateway_join(gateway);
	else
		*out = gateway;
	return error;
}

void gateway_join(struct gateway *gateway)
{
	pthread_join(gateway->thread, NULL);
	destroy(gateway);
}
