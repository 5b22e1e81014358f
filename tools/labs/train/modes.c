// SPDX-License-Identifier: MIT
/* The table of modes, and the two that are L-BFGS with a different way to sum the gradient. */
#include "server.h"

static unsigned int memory_for(const struct job *job, const struct problem *problem)
{
	return job->plain_descent ? 0 : lbfgs_memory(problem, job->workers);
}

static int allreduce_gradient(void *context, const double *point, double *gradient)
{
	struct allreduce *allreduce = context;

	worker_gradient(allreduce->worker, point, gradient);
	return allreduce_sum(allreduce, gradient, allreduce->worker->problem->size + 1);
}

/* Every worker gets the same bits from the sum, so all take the same steps and stop together. */
static int allreduce_work(struct worker *worker)
{
	struct descent descent;
	struct allreduce allreduce;
	int error = allreduce_join(&allreduce, worker);

	if (error)
		return error;
	worker_begin(worker, &descent);
	error = lbfgs(&descent, memory_for(worker->job, worker->problem), allreduce_gradient,
		      &allreduce);
	allreduce_leave(&allreduce);
	return worker_finish(worker, &descent, error);
}

static int mapreduce_gradient(void *server, const double *point, double *gradient)
{
	server_gradient(server, point, gradient);
	return 0;
}

static void mapreduce_serve(struct master *master, struct descent *descent)
{
	struct server server;

	server_init(&server, master, descent->problem->size);
	lbfgs(descent, memory_for(&master->job, descent->problem), mapreduce_gradient, &server);
	server_free(&server);
}

const struct mode modes[NR_MODES] = {
	[MODE_ALLREDUCE] = { "allreduce", 1e-6, false, allreduce_linked, allreduce_work, NULL },
	[MODE_MAPREDUCE] = { "mapreduce", 1e-6, false, NULL, client_work, mapreduce_serve },
	[MODE_ASYNC] = { "async", 1e-4, true, NULL, client_work, async_serve },
	[MODE_GOSSIP] = { "gossip", 1e-4, false, gossip_linked, gossip_work, NULL },
};
