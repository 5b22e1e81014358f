// SPDX-License-Identifier: MIT
#include "network.h"

#include <errno.h>
#include <stdlib.h>

static mpi_handle *new_request(struct stream *stream)
{
	if (stream->count == stream->room) {
		size_t room = 2 * stream->room ?: 16;
		mpi_handle *requests = reallocarray(stream->requests, room, sizeof(*requests));

		if (!requests)
			return NULL;
		stream->requests = requests;
		stream->room = room;
	}
	stream->requests[stream->count] = 0;
	return &stream->requests[stream->count++];
}

static int start_send(void *context, unsigned int stream, unsigned int machine, const void *data,
		      size_t bytes)
{
	struct network *network = context;
	mpi_handle *request = new_request(&network->streams[stream]);

	if (!request)
		return -ENOMEM;
	return mpi.Isend(data, bytes, mpi.type_byte, machine, stream, network->comm, request) ?
		       -EIO :
		       0;
}

static int start_recv(void *context, unsigned int stream, unsigned int machine, void *data,
		      size_t bytes)
{
	struct network *network = context;
	mpi_handle *request = new_request(&network->streams[stream]);

	if (!request)
		return -ENOMEM;
	return mpi.Irecv(data, bytes, mpi.type_byte, machine, stream, network->comm, request) ?
		       -EIO :
		       0;
}

static int complete(void *context, unsigned int index, bool wait)
{
	struct stream *stream = &((struct network *)context)->streams[index];

	for (; stream->count; stream->count--) {
		mpi_handle *request = &stream->requests[stream->count - 1];
		int ended = 1;

		if (wait ? mpi.Wait(request, mpi.status_ignore) :
			   mpi.Test(request, &ended, mpi.status_ignore))
			return -EIO;
		if (!ended)
			return 0;
	}
	return 1;
}

struct network *network_create(mpi_handle comm, unsigned int lanes, struct sluice_network *out)
{
	struct network *network = calloc(1, sizeof(*network));
	int machines, machine;

	if (!network)
		return NULL;
	network->comm = comm;
	mpi.Comm_size(comm, &machines);
	mpi.Comm_rank(comm, &machine);
	*out = (struct sluice_network){ .size = sizeof(*out),
					.machines = machines,
					.machine = machine,
					.lanes = lanes,
					.streams = SLUICE_MAX_STREAMS,
					.send = start_send,
					.recv = start_recv,
					.complete = complete,
					.context = network };
	return network;
}

void network_free(struct network *network)
{
	if (!network)
		return;
	for (int i = 0; i < SLUICE_MAX_STREAMS; i++)
		free(network->streams[i].requests);
	if (network->comm)
		mpi.Comm_free(&network->comm);
	free(network);
}
