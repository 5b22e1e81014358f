/* SPDX-License-Identifier: MIT */
/* The master as a parameter server: it sends workers points, and they answer with gradients. */
#ifndef TRAIN_SERVER_H
#define TRAIN_SERVER_H

#include "master.h"

struct client {
	double *gradient; /* its latest */
	uint64_t request; /* the number of the one that it has yet to answer, or 0 */
};

struct server {
	struct master *master;
	size_t size;
	struct client *clients;
	unsigned int busy; /* clients that owe an answer */
	double *point;	   /* what server_request() sends */
	double *replaced;  /* the gradient that the last answer took the place of */
};

void server_init(struct server *server, struct master *master, size_t size);
void server_free(struct server *server);

void server_request(struct server *server, unsigned int worker);
/* Waits for an answer, and returns whose it is. A dead worker's replacement is sent @point. */
unsigned int server_receive(struct server *server);
/* The whole gradient, summed in the workers' order. No answer may be owed. */
void server_gradient(struct server *server, const double *point, double *gradient);

#endif
