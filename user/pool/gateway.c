// SPDX-License-Identifier: MIT
#include "gateway.h"

#include <errno.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "forkserver.h"
#include "os/clock.h"
#include "os/wait.h"
#include "shared/eventcount.h"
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
	HEADER_TAG,
	BULK_TAG
};

struct gateway {
	struct mailbox mailbox;
	const struct sluice_mpi *mpi;
	pthread_t thread;
	sem_t started;
	int error;
	/* In order, each with its transfer as @extra, or NULL if that has ended */
	struct message_queue leaving, arriving;
	unsigned int nr_leaving;
	struct piece packet;
	sluice_mpi_request *next_packet;
	bool stop_wanted; /* atomic */
	bool stopping;
	int nr_stopped; /* other gateways that will send no more */
};

/* The other ranks cannot go on without this one. */
static _Noreturn void end_job(struct gateway *gateway, const char *why)
{
	fprintf(stderr, "sluice: rank %d %s, which ends the job\n", gateway->mailbox.local->rank,
		why);
	gateway->mpi->abort();
	_exit(EXIT_FAILURE);
}

static void *need(struct gateway *gateway, void *allocation)
{
	if (!allocation)
		end_job(gateway, "has run out of memory");
	return allocation;
}

/* The message keeps @value, at which MPI is looking, until the transfer has ended. */
static void transmit(struct gateway *gateway, const struct header *header, int tag,
		     struct value *value)
{
	struct message *message = need(gateway, message_new(header, value));

	message->extra = gateway->mpi->send(header->rank, tag, value->data, value->size);
	TAILQ_INSERT_TAIL(&gateway->leaving, message, link);
	gateway->nr_leaving++;
}

static void export(struct gateway *gateway, struct header header, struct value *value)
{
	size_t enclosed = value_size(value) <= PIECE_SIZE ? value_size(value) : 0;
	struct value *packet =
		need(gateway, value_new(&gateway->mailbox.heap, sizeof(struct header) + enclosed));

	header.size = value_size(value);
	header.hop = gateway->mailbox.local->rank; /* between gateways, the hop is a rank */
	memcpy(mempcpy(packet->data, &header, sizeof(header)), value_data(value), enclosed);
	transmit(gateway, &header, HEADER_TAG, packet);
	if (header.size > enclosed)
		transmit(gateway, &header, BULK_TAG, value_get(value));
}

/* MPI may end only once nothing is in flight, so each gateway sends MSG_STOP last to each other. */
static void stop(struct gateway *gateway)
{
	const struct local_rank *local = gateway->mailbox.local;
	struct header last = { .kind = MSG_STOP, .to = GATEWAY };

	if (gateway->stopping)
		return;
	gateway->stopping = true;
	for (last.rank = 0; last.rank < local->ranks; last.rank++)
		if (last.rank != local->rank)
			export(gateway, last, NULL);
}

static bool take_from_rank(struct gateway *gateway, int64_t timeout)
{
	struct message *message = mailbox_receive(&gateway->mailbox, timeout);

	if (!message)
		return false;
	if (message->header.to == GATEWAY)
		mailbox_mark_dead(&gateway->mailbox, message->header.subject,
				  message->header.detail);
	else if (!gateway->stopping)
		export(gateway, message->header, message->value);
	message_free(message);
	return true;
}

static void expect_packet(struct gateway *gateway)
{
	gateway->next_packet = NULL;
	if (gateway->nr_stopped < gateway->mailbox.local->ranks - 1)
		gateway->next_packet = gateway->mpi->receive(-1, HEADER_TAG, &gateway->packet,
							     sizeof(struct piece));
}

static void import(struct gateway *gateway, const struct piece *packet)
{
	struct message *message = need(gateway, message_new(&packet->header, NULL));
	size_t size = packet->header.size;

	if (size)
		message->value = need(gateway, value_new(&gateway->mailbox.heap, size));
	if (size > PIECE_SIZE)
		message->extra = gateway->mpi->receive(packet->header.hop, BULK_TAG,
						       message->value->data, size);
	else if (size)
		memcpy(message->value->data, packet->bytes, size);
	TAILQ_INSERT_TAIL(&gateway->arriving, message, link);
}

static bool take_from_mpi(struct gateway *gateway)
{
	if (!gateway->next_packet || !gateway->mpi->test(gateway->next_packet))
		return false;
	if (gateway->packet.header.kind == MSG_STOP) {
		gateway->nr_stopped++;
		stop(gateway);
	} else {
		import(gateway, &gateway->packet);
	}
	expect_packet(gateway);
	return true;
}

static struct message *pop_ended(struct gateway *gateway, struct message_queue *messages)
{
	struct message *first = TAILQ_FIRST(messages);

	if (!first || (first->extra && !gateway->mpi->test(first->extra)))
		return NULL;
	return messages_pop(messages);
}

static bool finish_transfers(struct gateway *gateway)
{
	struct message *message;
	bool any = false;

	for (; (message = pop_ended(gateway, &gateway->leaving)); any = true) {
		message_free(message);
		gateway->nr_leaving--;
	}
	for (; (message = pop_ended(gateway, &gateway->arriving)); any = true)
		mailbox_forward(&gateway->mailbox, message);
	return any;
}

static bool in_transit(const struct gateway *gateway)
{
	return gateway->nr_leaving || !TAILQ_EMPTY(&gateway->arriving);
}

static bool can_send_more(void *context)
{
	struct gateway *gateway = context;

	finish_transfers(gateway);
	return gateway->nr_leaving < MAX_IN_FLIGHT;
}

/* Returns whether anything happened. MPI slows down with very many sends pending, so they wait here. */
static bool wait_for_rank(struct gateway *gateway, int64_t nap)
{
	if (gateway->nr_leaving < MAX_IN_FLIGHT)
		return take_from_rank(gateway, nap);
	return nap && !sluice_poll_until(can_send_more, gateway, sluice_deadline(nap));
}

static void relay(struct gateway *gateway)
{
	int64_t last_event = sluice_now(), next_peer_check = 0;

	expect_packet(gateway);
	while (gateway->next_packet || in_transit(gateway)) {
		bool busy = take_from_mpi(gateway);
		int64_t now = sluice_now(),
			nap = MAX((now - last_event) / NAP_FRACTION, MIN_NAP_NS);

		if (sluice_load(&gateway->stop_wanted))
			stop(gateway);
		busy |= finish_transfers(gateway);
		mailbox_flush(&gateway->mailbox);
		nap = MIN(nap, in_transit(gateway) ? MAX_BULK_NAP_NS : MAX_NAP_NS);
		if (wait_for_rank(gateway, busy ? 0 : nap) || busy)
			last_event = sluice_now();
		if (now < next_peer_check)
			continue;
		next_peer_check = now + SLUICE_TICK_NS;
		if (forkserver_is_lost(gateway->mailbox.local))
			end_job(gateway, "has lost its workers");
		if (gateway->mailbox.out_of_memory)
			end_job(gateway, "has run out of memory");
	}
}

static void *run(void *context)
{
	struct gateway *gateway = context;
	const struct local_rank *local = gateway->mailbox.local;
	int rank, ranks;

	gateway->mpi->start(&rank, &ranks);
	if (rank != local->rank || ranks != local->ranks) {
		fprintf(stderr,
			"sluice: started as rank %d of %d, but MPI says %d of %d: set SLUICE_MPI to the launcher's MPI, or give srun --mpi=pmix\n",
			local->rank, local->ranks, rank, ranks);
		gateway->error = -ELIBBAD;
	}
	sem_post(&gateway->started);
	prctl(PR_SET_TIMERSLACK, MIN_NAP_NS / 2);
	if (!gateway->error)
		relay(gateway);
	gateway->mpi->stop();
	return NULL;
}

static void destroy(struct gateway *gateway)
{
	mailbox_destroy(&gateway->mailbox);
	free(gateway);
}

int gateway_start(const struct local_rank *local, const struct sluice_mpi *transport,
		  struct gateway **out)
{
	struct gateway *gateway = calloc(1, sizeof(*gateway));
	int error;

	if (!gateway)
		return -ENOMEM;
	mailbox_init(&gateway->mailbox, local, GATEWAY, local->gateway_inbox, GATEWAY_INDEX);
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

void gateway_stop(struct gateway *gateway)
{
	sluice_store(&gateway->stop_wanted, true);
}

void gateway_join(struct gateway *gateway)
{
	pthread_join(gateway->thread, NULL);
	destroy(gateway);
}
