// SPDX-License-Identifier: MIT
/* The allreduce in two levels. Each machine is a group, and the network is one more. */
#include "ranks.h"

#define MOST 1500007UL
#define MOST_TRANSFERS 16

static const struct shape {
	unsigned int machines, sizes[3], lanes, streams;
} * shape;

static char name[64];

struct link {
	sluice_group *world;
	unsigned int lane;
	sluice_request *requests[SLUICE_MAX_STREAMS][MOST_TRANSFERS];
	unsigned int count[SLUICE_MAX_STREAMS];
};

static unsigned int first_of(unsigned int machine)
{
	unsigned int first = 0;

	while (machine)
		first += shape->sizes[--machine];
	return first;
}

static int begin(struct link *link, unsigned int machine, struct sluice_group_call *call)
{
	CHECK(link->lane < shape->lanes && call->tag < (int)shape->streams);
	call->root = first_of(machine) + link->lane;
	return sluice_group_start(link->world, call, LONG_ENOUGH,
				  &link->requests[call->tag][link->count[call->tag]++]);
}

static int begin_send(void *link, unsigned int stream, unsigned int machine, const void *data,
		      size_t bytes)
{
	return begin(link, machine, &CALL(SEND, .send = data, .count = bytes, .tag = stream));
}

static int begin_recv(void *link, unsigned int stream, unsigned int machine, void *data,
		      size_t bytes)
{
	return begin(link, machine, &CALL(RECV, .recv = data, .count = bytes, .tag = stream));
}

static int complete(void *context, unsigned int stream, bool wait)
{
	struct link *link = context;

	for (; link->count[stream]; link->count[stream]--) {
		sluice_request *request = link->requests[stream][link->count[stream] - 1];
		int error = sluice_request_wait(request, wait ? LONG_ENOUGH : MS / 10);

		if (error)
			return error == -EINPROGRESS ? 0 : error;
		sluice_request_free(request);
	}
	return 1;
}

static void sum_over_machines(sluice_group *world, unsigned int rank, unsigned int ranks)
{
	static uint32_t send[MOST], recv[MOST];
	struct link link = { .world = world };
	struct sluice_network network = { sizeof(network), shape->machines, 0,
					  shape->lanes,	   shape->streams,  begin_send,
					  begin_recv,	   complete,	    &link };
	sluice_group *group = NULL;
	sluice_cluster *cluster;

	while (first_of(network.machine + 1) <= rank)
		network.machine++;
	link.lane = rank - first_of(network.machine);
	name[0] = (char)('a' + network.machine);
	if (ranks > shape->machines)
		CHECK(!sluice_group_join(name, shape->sizes[network.machine], link.lane, LONG,
					 &group));
	CHECK(!sluice_cluster_create(group, &network, &cluster));
	for (size_t count = MOST, i = 0; i < 14; count /= 3, i++) {
		uint32_t *result = i % 2 ? send : recv;

		fill(send, count, rank, i);
		CHECK(!sluice_cluster_allreduce(cluster, send, result, count, SLUICE_U32,
						SLUICE_SUM, i % 2 ? i % SLUICE_NR_ALGOS : 0,
						LONG_ENOUGH));
		CHECK(holds_totals(result, 0, count, ranks, i));
	}
	CHECK(!sluice_barrier(world, LONG_ENOUGH));
	CHECK(sluice_cluster_allreduce(cluster, send, recv, 1, SLUICE_U32, SLUICE_AVG, 0, 0) ==
	      -EINVAL);
	sluice_cluster_free(cluster);
	network.streams = 0;
	CHECK(sluice_cluster_create(group, &network, &cluster) == -EINVAL);
	sluice_group_free(group);
}

TEST(any_machines_lanes_and_streams)
{
	static const struct shape shapes[] = {
		{ 2, { 2, 2 }, 2, 4 }, { 3, { 3, 1, 2 }, 1, 4 }, { 3, { 2, 3, 2 }, 2, 1 },
		{ 2, { 2, 1 }, 1, 1 }, { 3, { 1, 1, 1 }, 1, 1 }, { 1, { 3 }, 3, 2 },
	};

	for (shape = shapes; shape < shapes + ARRAY_SIZE(shapes); shape++) {
		snprintf(name, sizeof(name), "%s", new_name());
		EXPECT_EQ(0, run_ranks(first_of(shape->machines), sum_over_machines));
	}
}

TEST_HARNESS_MAIN
