// SPDX-License-Identifier: MIT
#include "address.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <sluice.h>

#include "os/cancel.h"

#define MAX_NAME 64

int coll_address(struct address *address, const char *kind, const char *name)
{
	if (!name || !*name)
		return -EINVAL;
	if (strlen(name) > MAX_NAME)
		return -ENAMETOOLONG;
	address->local = (struct sockaddr_un){ .sun_family = AF_UNIX };
	address->size = offsetof(struct sockaddr_un, sun_path) + 1 +
			sprintf(address->local.sun_path + 1, "sluice/%s/%u/%s", kind, geteuid(),
				name);
	return 0;
}

int coll_socket(int type)
{
	int fd = socket(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	return fd < 0 ? -errno : fd;
}

bool coll_same_user(int connection)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);

	return !getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) &&
	       peer.uid == geteuid();
}

/* A datagram socket, as any number can connect to one that nobody serves. Returns it, or -errno. */
static int open_announcement(const char *name, bool own)
{
	struct address address;
	int fd = coll_address(&address, "rank", name) ?: coll_socket(SOCK_DGRAM), error;

	if (fd < 0 ||
	    !(own ? bind(fd, &address.any, address.size) : connect(fd, &address.any, address.size)))
		return fd;
	error = -errno;
	close(fd);
	return error;
}

int sluice_group_announce(const char *name)
{
	SLUICE_DEFER_CANCEL();

	return open_announcement(name, true);
}

int sluice_group_probe(const char *name)
{
	SLUICE_DEFER_CANCEL();
	int fd = open_announcement(name, false);

	if (fd < 0)
		return fd == -ECONNREFUSED ? 0 : fd;
	close(fd);
	return 1;
}
