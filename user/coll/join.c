// SPDX-License-Identifier: MIT
/* Finding a group by name. Rank 0 makes the region, and hands it out on a socket. */
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#include "address.h"
#include "barrier.h"
#include "collective.h"
#include "failure.h"
#include "os/cancel.h"
#include "os/region.h"
#include "os/socket.h"

struct joiner {
	struct address address;
	unsigned int ranks, rank;
	struct sluice_group_options options;
	int64_t deadline;
	int socket;
	int error; /* of an attempt to connect or to admit */
	struct sluice_group *group;
};

/* Rank 0 sends this with the region, and hangs up. */
struct welcome {
	uint32_t protocol, ranks;
};

static int check_joined(void *context)
{
	const struct joiner *joiner = context;

	return joiner->group ? coll_look_for_dead(joiner->group) : 0;
}

/* Nobody notifies a socket's waiter. Rank 0 also hears of each rank that has joined. */
static int poll_until(struct joiner *joiner, bool (*ready)(void *joiner))
{
	static const struct sluice_wait_policy naps = { .min_nap = 20000, .max_nap = 5000000 };
	struct sluice_event *event = joiner->group ? &joiner->group->event : NULL;
	struct sluice_wait wait = { .events = &event,
				    .count = !!event,
				    .ready = ready,
				    .check_peers = check_joined,
				    .context = joiner,
				    .policy = &naps,
				    .deadline = joiner->deadline };

	return coll_wait_asking(&wait, &joiner->options, &naps) ?: joiner->error;
}

/* A guest that never joins is as one that never came. */
static int admit_guests(const struct joiner *host)
{
	struct welcome welcome = { PROTOCOL, host->ranks };
	int guest;

	while ((guest = accept4(host->socket, NULL, NULL, SOCK_CLOEXEC)) >= 0) {
		if (coll_same_user(guest))
			sluice_fd_send(guest, host->group->region.fd, &welcome, sizeof(welcome));
		close(guest);
	}
	return errno == EAGAIN || errno == ECONNABORTED ? 0 : -errno;
}

static bool all_have_joined(void *context)
{
	struct joiner *host = context;

	host->error = host->error ?: admit_guests(host) ?: coll_check_ranks(host->group);
	for (unsigned int rank = 0; rank < host->ranks && !host->error; rank++)
		if (sluice_load(&host->group->shared->states[rank]) == MEMBER_ABSENT)
			return false;
	return true;
}

static int host_group(struct joiner *host)
{
	int region, error;

	if (bind(host->socket, &host->address.any, host->address.size) ||
	    listen(host->socket, SLUICE_MAX_RANKS))
		return -errno;
	region = sluice_region_create("sluice-group", coll_layout(host->ranks).size);
	if (region < 0)
		return region;
	error = coll_attach(region, host->ranks, 0, &host->group);
	if (error)
		return error;
	error = poll_until(host, all_have_joined);
	return error ? coll_fail_wait(host->group, error, SLUICE_ANY_RANK) : 0;
}

static bool has_connected(void *context)
{
	struct joiner *guest = context;

	if (!connect(guest->socket, &guest->address.any, guest->address.size) || errno == EISCONN)
		return true;
	if (errno != ECONNREFUSED && errno != EAGAIN)
		guest->error = -errno;
	return guest->error;
}

static bool has_input(void *context)
{
	struct pollfd input = { .fd = ((struct joiner *)context)->socket, .events = POLLIN };

	return poll(&input, 1, 0) > 0;
}

/* So that the others get the error too, and do not wait for a rank that will never come. */
static int spoil_group(int region, int error)
{
	struct shared *shared = sluice_region_map(region, sizeof(*shared));

	if (shared) {
		sluice_cas(&shared->failure, 0, -error);
		munmap(shared, sizeof(*shared));
	}
	close(region);
	return error;
}

static int visit_group(struct joiner *guest)
{
	int error = poll_until(guest, has_connected), region;
	struct welcome welcome;

	if (!error)
		error = coll_same_user(guest->socket) ? poll_until(guest, has_input) : -EACCES;
	if (error)
		return error;
	region = sluice_fd_receive(guest->socket, &welcome, sizeof(welcome));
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

static int first_barrier(const struct joiner *joiner)
{
	struct sluice_group *group = joiner->group;
	int error;

	group->options = joiner->options;
	group->caller.deadline = joiner->deadline;
	error = coll_barrier(group, 0);
	if (error)
		return error;
	coll_finish(group);
	group->crowded = CPU_COUNT((cpu_set_t *)group->shared->allowed) < (int)group->ranks;
	group->thresholds = coll_thresholds(group->ranks, group->crowded);
	group->waited = 0;
	coll_choose_policy(group);
	return 0;
}

int sluice_group_join_with(const char *name, unsigned int ranks, unsigned int rank, int64_t timeout,
			   const struct sluice_group_options *options, sluice_group **out)
{
	SLUICE_DEFER_CANCEL();
	struct joiner joiner = { .ranks = ranks,
				 .rank = rank,
				 .deadline = sluice_deadline(timeout) };
	int error = coll_address(&joiner.address, "group", name);

	if (!error && options)
		error = coll_copy_options(&joiner.options, options);
	if (error || ranks > SLUICE_MAX_RANKS || rank >= ranks)
		return error ?: -EINVAL;
	joiner.socket = coll_socket(SOCK_STREAM);
	if (joiner.socket < 0)
		return joiner.socket;
	error = rank ? visit_group(&joiner) : host_group(&joiner);
	shutdown(joiner.socket, SHUT_RDWR); /* another thread's fork() may have copied it */
	close(joiner.socket);
	error = error ?: first_barrier(&joiner);
	if (error)
		sluice_group_free(joiner.group);
	else
		*out = joiner.group;
	return error;
}

int sluice_group_join(const char *name, unsigned int ranks, unsigned int rank, int64_t timeout,
		      sluice_group **out)
{
	return sluice_group_join_with(name, ranks, rank, timeout, NULL, out);
}
