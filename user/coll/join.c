// SPDX-License-Identifier: MIT
/*
 * Finding a group by name. Rank 0 makes the region, and hands it out on an abstract socket, which
 * leaves nothing behind. Such a socket has no permissions, so each end checks the other's user.
 */
#include <poll.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "group.h"

#define MAX_NAME 64
/* Changes with the layout of the region or the protocol on it. */
#define PROTOCOL 2
#define FIRST_RETRY_NS 20000
#define LAST_RETRY_NS 10000000

struct joiner {
	struct sockaddr_un address;
	socklen_t address_size;
	unsigned int ranks, rank;
	int64_t deadline;
	struct sluice_group *group;
};

/* Rank 0 sends this with the region. The guest takes its seat, then hangs up. */
struct welcome {
	uint32_t protocol, ranks;
};

static int open_socket(void)
{
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	return fd < 0 ? -errno : fd;
}

static bool same_user(int connection)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);

	return !getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) &&
	       peer.uid == geteuid();
}

static int await_input(const struct joiner *joiner, int fd)
{
	struct pollfd input = { .fd = fd, .events = POLLIN };

	for (;;) {
		int64_t left = MIN(joiner->deadline - sluice_now(), SLUICE_TICK_NS);
		const struct timespec wait = { .tv_nsec = MAX(left, 0) };
		const uint32_t never = 0;
		int error = 0;

		if (ppoll(&input, 1, &wait, NULL) > 0)
			return 0;
		if (joiner->group)
			error = coll_patrol(joiner->group, &never, 1, EVERYONE);
		if (error || left <= 0)
			return error ?: -ETIMEDOUT;
	}
}

static bool everyone_seated(const struct sluice_group *group)
{
	for (unsigned int rank = 0; rank < group->ranks; rank++)
		if (!sluice_load(&group->shared->cpus[rank]))
			return false;
	return true;
}

/* A guest that never takes a seat is as one that never came. */
static int admit_guest(const struct joiner *host, int listener)
{
	struct welcome welcome = { PROTOCOL, host->ranks };
	int error = await_input(host, listener), guest;

	if (error)
		return error;
	guest = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
	if (guest < 0)
		return errno == EAGAIN || errno == ECONNABORTED ? 0 : -errno;
	if (same_user(guest) &&
	    !sluice_fd_send(guest, host->group->region, &welcome, sizeof(welcome)))
		error = await_input(host, guest);
	close(guest);
	return error;
}

static int host_group(struct joiner *host, int listener)
{
	int region, error;

	if (bind(listener, (struct sockaddr *)&host->address, host->address_size) ||
	    listen(listener, SLUICE_MAX_RANKS))
		return -errno;
	region = sluice_region_create("sluice-group", coll_region_size(host->ranks));
	if (region < 0)
		return region;
	error = coll_attach(region, host->ranks, 0, &host->group);
	if (error)
		return error;
	host->group->deadline = host->deadline;
	while (!error && !everyone_seated(host->group))
		error = admit_guest(host, listener);
	return error ? coll_fail(host->group, error) : 0;
}

static int reach_host(const struct joiner *guest, int connection)
{
	int64_t pause = FIRST_RETRY_NS;

	while (connect(connection, (const struct sockaddr *)&guest->address, guest->address_size)) {
		if (errno != ECONNREFUSED && errno != EAGAIN)
			return -errno;
		if (sluice_now() >= guest->deadline)
			return -ETIMEDOUT;
		sluice_sleep(NULL, NULL, 0, MIN(sluice_deadline(pause), guest->deadline));
		pause = MIN(2 * pause, LAST_RETRY_NS);
	}
	return same_user(connection) ? await_input(guest, connection) : -EACCES;
}

/* So that the others get the error too, and do not wait for a rank that will never come. */
static int spoil_group(int region, int error)
{
	struct shared *shared = sluice_region_map(region, sizeof(*shared));

	if (shared) {
		sluice_cas(&shared->error, 0, error);
		munmap(shared, sizeof(*shared));
	}
	close(region);
	return error;
}

static int visit_group(struct joiner *guest, int connection)
{
	struct welcome welcome;
	int error = reach_host(guest, connection), region;

	if (error)
		return error;
	region = sluice_fd_receive(connection, &welcome, sizeof(welcome));
	if (region < 0)
		return region == -EPIPE || region == -ECONNRESET ? -EOWNERDEAD : region;
	if (welcome.protocol != PROTOCOL) {
		close(region);
		return -EPROTO;
	}
	if (welcome.ranks != guest->ranks)
		return spoil_group(region, -EINVAL);
	error = coll_attach(region, guest->ranks, guest->rank, &guest->group);
	return error == -EBUSY ? -EADDRINUSE : error;
}

/* Every guest has connected by now. */
static int hand_out(int listener, int fd)
{
	int guest, error = 0;

	while (!error && (guest = accept4(listener, NULL, NULL, SOCK_CLOEXEC)) >= 0) {
		if (same_user(guest))
			error = sluice_fd_send(guest, fd, "", 1);
		close(guest);
	}
	return error ?: errno == EAGAIN ? 0 : -errno;
}

/* The ranks wait for each other in the group, which notices a death, and never on the socket. */
static int share_over(struct sluice_group *group, int link, int *fd)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	struct sockaddr *name = (struct sockaddr *)&address;
	socklen_t size = sizeof(address);
	bool host = group->rank == 0;
	int error;

	/* Given no name, the kernel picks a free one, of five characters after the NUL. */
	if (host && (bind(link, name, sizeof(sa_family_t)) || listen(link, SLUICE_MAX_RANKS) ||
		     getsockname(link, name, &size)))
		return -errno;
	error = sluice_broadcast(group, &address, sizeof(address), 0, SLUICE_FOREVER);
	if (!error && !host && connect(link, name, offsetof(struct sockaddr_un, sun_path) + 6))
		return -errno;
	error = error ?: sluice_barrier(group, SLUICE_FOREVER);
	if (!error && host)
		error = hand_out(link, *fd);
	error = error ?: sluice_barrier(group, SLUICE_FOREVER);
	if (error || host)
		return error;
	*fd = sluice_fd_receive(link, &address, 1);
	return MIN(*fd, 0);
}

int coll_share_descriptor(struct sluice_group *group, int *fd)
{
	int link = open_socket(), error;

	if (link < 0)
		return link;
	error = share_over(group, link, fd);
	close(link);
	return error;
}

int sluice_group_join(const char *name, unsigned int ranks, unsigned int rank, int64_t timeout,
		      sluice_group **out)
{
	struct joiner joiner = { .address.sun_family = AF_UNIX,
				 .ranks = ranks,
				 .rank = rank,
				 .deadline = sluice_deadline(timeout) };
	int fd, error;

	if (!name || !*name || ranks > SLUICE_MAX_RANKS || rank >= ranks)
		return -EINVAL;
	if (strlen(name) > MAX_NAME)
		return -ENAMETOOLONG;
	joiner.address_size = offsetof(struct sockaddr_un, sun_path) + 1 +
			      sprintf(joiner.address.sun_path + 1, "sluice/group/%u/%s", geteuid(),
				      name);
	fd = open_socket();
	if (fd < 0)
		return fd;
	error = rank ? visit_group(&joiner, fd) : host_group(&joiner, fd);
	shutdown(fd, SHUT_RDWR); /* another thread's fork() may have copied it */
	close(fd);
	if (!error)
		error = coll_convene(joiner.group, joiner.deadline);
	if (error)
		sluice_group_free(joiner.group);
	else
		*out = joiner.group;
	return error;
}
