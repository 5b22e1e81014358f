// SPDX-License-Identifier: MIT
#include <errno.h>

#include "server.h"
#include "vector.h"

/* A message is a point or a gradient, then these. An answer repeats the request's number. */
enum {
	TAIL_OBJECTIVE,
	TAIL_WORKER,
	TAIL_REQUEST,
	TAIL
};

int client_work(struct worker *worker)
{
	size_t size = worker->problem->size;
	g_autofree double *point = vector_new(size + TAIL);
	g_autofree double *gradient = vector_new(size + TAIL);
	int error;

	while (!(error = metered_take(worker->from_master, point, size + TAIL, SLUICE_FOREVER))) {
		worker_gradient(worker, point, gradient);
		gradient[size + TAIL_WORKER] = worker->index;
		gradient[size + TAIL_REQUEST] = point[size + TAIL_REQUEST];
		error = metered_put(worker->to_master, gradient, size + TAIL);
		if (error)
			return error;
	}
	return error == -EPIPE ? 0 : error;
}

void server_init(struct server *server, struct master *master, size_t size)
{
	*server = (struct server){
		.master = master,
		.size = size,
		.clients = g_new0(struct client, master->job.workers),
		.point = vector_new(size + TAIL),
		.replaced = vector_new(size + TAIL),
	};
	for (unsigned int i = 0; i < master->job.workers; i++)
		server->clients[i].gradient = vector_new(size + TAIL);
}

void server_free(struct server *server)
{
	for (unsigned int i = 0; i < server->master->job.workers; i++)
		g_free(server->clients[i].gradient);
	g_free(server->clients);
	g_free(server->point);
	g_free(server->replaced);
}

void server_request(struct server *server, unsigned int worker)
{
	struct client *client = &server->clients[worker];
	int error;

	server->busy += !client->request;
	client->request = ++server->master->requests;
	server->point[server->size + TAIL_REQUEST] = client->request;
	error = metered_put(server->master->workers[worker].inbox, server->point,
			    server->size + TAIL);
	/* A death is dealt with when the answer fails to come. */
	if (error && error != -EOWNERDEAD)
		fail_errno("cannot send to a worker", error);
}

static void take_message(struct server *server)
{
	int error, replacement;

	while (master_select(server->master) != INBOX_READY)
		while ((replacement = master_check(server->master)) >= 0)
			if (server->clients[replacement].request)
				server_request(server, replacement);
	error = metered_take(server->master->inbox, server->replaced, server->size + TAIL,
			     SLUICE_FOREVER);
	if (error)
		fail_errno("cannot receive from the workers", error);
}

unsigned int server_receive(struct server *server)
{
	struct client *client;
	double *message;

	/* A worker may have answered just before it died, and its replacement been asked again. */
	do {
		take_message(server);
		message = server->replaced;
		client = &server->clients[(unsigned int)message[server->size + TAIL_WORKER]];
	} while (message[server->size + TAIL_REQUEST] != client->request);
	server->replaced = client->gradient;
	client->gradient = message;
	client->request = 0;
	server->busy--;
	return client - server->clients;
}

void server_gradient(struct server *server, const double *point, double *gradient)
{
	unsigned int workers = server->master->job.workers;

	vector_copy(server->point, point, server->size);
	for (unsigned int i = 0; i < workers; i++)
		server_request(server, i);
	while (server->busy)
		server_receive(server);
	vector_copy(gradient, server->clients[0].gradient, server->size + 1);
	for (unsigned int i = 1; i < workers; i++)
		vector_add(gradient, gradient, 1, server->clients[i].gradient, server->size + 1);
}
