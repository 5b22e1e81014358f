// SPDX-License-Identifier: MIT
/*
 * The server steps whenever a worker answers, along the sum of every worker's latest gradient, and
 * gives that worker its next point at once.
 *
 * Momentum and stale gradients together feed oscillations. So a worker is not sent the server's
 * point, but where momentum will have carried it by the time that the gradient is in use. Time is
 * counted in rounds: each answer is one worker's share of a round.
 */
#include "server.h"
#include "vector.h"

struct lag {
	uint64_t asked; /* the count of answers when this worker got its point */
	double rounds;	/* that its last answer took */
};

struct async {
	struct server server;
	struct descent *descent;
	struct momentum momentum;
	unsigned int workers;
	uint64_t answers;
	struct lag *lags;
	double *point, *velocity, *gradient;
};

static void ask(struct async *async, unsigned int worker)
{
	struct lag *lag = &async->lags[worker];
	/* It comes after one lag and serves for another. The rest damps, as in Nesterov's method. */
	double ahead = 1.5 * lag->rounds + 0.5;

	vector_add(async->server.point, async->point, ahead, async->velocity, async->server.size);
	lag->asked = async->answers;
	server_request(&async->server, worker);
}

/* Whether a worker has missed more than --staleness answers from each of the others. */
static bool too_stale(const struct async *async)
{
	uint64_t bound = (uint64_t)async->server.master->job.staleness * (async->workers - 1);

	for (unsigned int i = 0; i < async->workers; i++)
		if (async->server.clients[i].request &&
		    async->answers - async->lags[i].asked > bound)
			return true;
	return false;
}

static void step(struct async *async)
{
	double share = 1.0 / async->workers, age = async->momentum.age;
	size_t size = async->server.size;

	vector_scale(async->velocity, age / (age + 3 * share), size);
	vector_add(async->velocity, async->velocity, -share * async->momentum.step, async->gradient,
		   size);
	vector_add(async->point, async->point, share, async->velocity, size);
	async->momentum.age += share;
}

static void take_answer(struct async *async)
{
	struct server *server = &async->server;
	unsigned int worker = server_receive(server);
	struct lag *lag = &async->lags[worker];

	lag->rounds = (double)(++async->answers - lag->asked) / async->workers;
	vector_add(async->gradient, async->gradient, -1, server->replaced, server->size);
	vector_add(async->gradient, async->gradient, 1, server->clients[worker].gradient,
		   server->size);
	step(async);
}

static void run_rounds(struct async *async, uint64_t rounds)
{
	uint64_t unasked = rounds * async->workers;

	while (unasked || async->server.busy) {
		if (!too_stale(async))
			for (unsigned int i = 0; i < async->workers && unasked; i++)
				if (!async->server.clients[i].request) {
					ask(async, i);
					unasked--;
				}
		take_answer(async);
	}
	async->descent->outcome.passes += rounds;
}

static void measure(struct async *async)
{
	server_gradient(&async->server, async->point, async->gradient);
	async->descent->outcome.passes++;
}

void async_serve(struct master *master, struct descent *descent)
{
	size_t size = descent->problem->size;
	g_autofree double *vectors = vector_new(3 * size + 1);
	g_autofree struct lag *lags = g_new0(struct lag, master->job.workers);
	struct async async = {
		.descent = descent,
		.workers = master->job.workers,
		.lags = lags,
		.point = vectors,
		.velocity = vectors + size,
		.gradient = vectors + 2 * size,
	};

	server_init(&async.server, master, size);
	momentum_init(&async.momentum, descent->problem);
	measure(&async);
	descent_offer(descent, async.point, async.gradient);
	while (!descent->done) {
		run_rounds(&async, rounds_to_check(descent));
		measure(&async);
		if (momentum_check(&async.momentum, descent, async.point, async.gradient) ||
		    descent->outcome.passes + 1 >= descent->goal.max_passes)
			continue;
		vector_copy(async.point, descent->point, size);
		memset(async.velocity, 0, size * sizeof(*async.velocity));
		measure(&async);
	}
	server_free(&async.server);
}
