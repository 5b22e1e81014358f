/* SPDX-License-Identifier: MIT */
/* Where processes find each other: abstract Unix sockets, which leave nothing behind. */
#ifndef SLUICE_COLL_ADDRESS_H
#define SLUICE_COLL_ADDRESS_H

#include <stdbool.h>
#include <sys/socket.h>
#include <sys/un.h>

struct address {
	union {
		struct sockaddr any;
		struct sockaddr_un local;
	};
	socklen_t size;
};

/* The calling user's address for @name among those of one @kind. */
int coll_address(struct address *address, const char *kind, const char *name);
/* A socket that does not block, or -errno. */
int coll_socket(int type);
/* Such a socket has no permissions, so each end checks the other's user. */
bool coll_same_user(int connection);

#endif
