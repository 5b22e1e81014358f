/* SPDX-License-Identifier: MIT */
/* Passing a descriptor with @size bytes, at least one, over a Unix socket. */
#ifndef SLUICE_OS_SOCKET_H
#define SLUICE_OS_SOCKET_H

#include <stddef.h>

int sluice_fd_send(int socket, int fd, const void *data, size_t size);
int sluice_fd_receive(int socket, void *data, size_t size); /* -EPIPE at the end of the stream */

#endif
