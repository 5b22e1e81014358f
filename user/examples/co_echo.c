// SPDX-License-Identifier: MIT
/* An echo server on loopback, with a coroutine for each client. Try it with `nc 127.0.0.1 PORT`. */
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <sluice.h>

#define RETRY_NS 10000000

static void *serve(void *arg)
{
	int client = (long)arg;
	char buffer[4096];
	ssize_t size;

	while ((size = sluice_co_read(client, buffer, sizeof(buffer), SLUICE_FOREVER)) > 0)
		if (sluice_co_write(client, buffer, size, SLUICE_FOREVER) != size)
			break;
	close(client);
	return NULL;
}

static void *accept_clients(void *listener)
{
	for (;;) {
		long client = sluice_co_accept((long)listener, NULL, NULL, SLUICE_FOREVER);

		if (client == -ENOSYS)
			return sluice_co_fail(client, "cannot accept");
		/* Out of descriptors, most likely, until a client leaves. */
		if (client < 0)
			sluice_co_sleep(RETRY_NS);
		else if (sluice_co_spawn(serve, (void *)client, NULL))
			close(client);
	}
}

int main(int argc, char **argv)
{
	struct sockaddr_in address = { .sin_family = AF_INET };
	long listener = socket(AF_INET, SOCK_STREAM, 0);
	socklen_t size = sizeof(address);
	char *end = NULL;
	unsigned long port = argc == 2 ? strtoul(argv[1], &end, 10) : 0;

	if (!end || *end || port > UINT16_MAX)
		errx(2, "usage: co_echo PORT (0 for any)");
	address.sin_port = htons(port);
	address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	if (bind(listener, (struct sockaddr *)&address, size) || listen(listener, SOMAXCONN) ||
	    getsockname(listener, (struct sockaddr *)&address, &size))
		err(1, "cannot listen on port %lu", port);
	fprintf(stderr, "listening on 127.0.0.1:%d\n", ntohs(address.sin_port));
	return sluice_co_run(0, accept_clients, (void *)listener) != 0;
}
