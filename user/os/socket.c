// SPDX-License-Identifier: MIT
#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "cancel.h"
#include "socket.h"

/* Padding leaves room for a second descriptor unless the length given to the kernel is exact. */
#define ONE_FD CMSG_LEN(sizeof(int))

union rights {
	struct cmsghdr header;
	char space[CMSG_SPACE(sizeof(int))];
};

static struct msghdr message_of(struct iovec *data, union rights *rights)
{
	return (struct msghdr){
		.msg_iov = data, .msg_iovlen = 1, .msg_control = rights, .msg_controllen = ONE_FD
	};
}

int sluice_fd_send(int socket, int fd, const void *data, size_t size)
{
	SLUICE_DEFER_CANCEL();
	struct iovec iov = { (void *)data, size };
	union rights rights = { { ONE_FD, SOL_SOCKET, SCM_RIGHTS } };
	struct msghdr message = message_of(&iov, &rights);

	memcpy(CMSG_DATA(&rights.header), &fd, sizeof(fd));
	return sendmsg(socket, &message, MSG_NOSIGNAL) < 0 ? -errno : 0;
}

int sluice_fd_receive(int socket, void *data, size_t size)
{
	SLUICE_DEFER_CANCEL();
	struct iovec iov = { data, size };
	union rights rights = {};
	struct msghdr message = message_of(&iov, &rights);
	ssize_t got = recvmsg(socket, &message, MSG_CMSG_CLOEXEC | MSG_WAITALL);
	int fd;

	if (got <= 0)
		return got ? -errno : -EPIPE;
	if (rights.header.cmsg_len != ONE_FD || rights.header.cmsg_level != SOL_SOCKET ||
	    rights.header.cmsg_type != SCM_RIGHTS)
		return message.msg_flags & MSG_CTRUNC ? -EMFILE : -EBADMSG;
	memcpy(&fd, CMSG_DATA(&rights.header), sizeof(fd));
	if ((size_t)got == size)
		return fd;
	close(fd);
	return -EBADMSG;
}
