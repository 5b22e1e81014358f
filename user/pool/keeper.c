// SPDX-License-Identifier: MIT
#include "keeper.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launch.h"

#define TRIM_EVERY_NS 500000000
#define PORCHES_SIZE (NR_PORCHES * sizeof(struct porch))

enum {
	PARENT,
	LIFELINE,
	CHILDREN,
	ORDERS,
	DIRECTORY,
	NR_SOURCES
};

struct child {
	int id;
	pid_t pid; /* 0: the porch is free */
};

struct keeper {
	struct site site;
	struct post post;
	struct pollfd sources[NR_SOURCES];
	struct child children[NR_PORCHES]; /* by porch */
	worker_main_fn *main;
	const void *context;

	/* What the keeper changes for itself, and gives back to each worker */
	sigset_t mask;
	struct sigaction on_child;
	struct rlimit files;
	char name[16];
};

static struct child *end_of_children(struct keeper *keeper)
{
	return keeper->children + NR_PORCHES;
}

static struct child *find_child(struct keeper *keeper, int id)
{
	for (struct child *child = keeper->children; child < end_of_children(keeper); child++)
		if (child->pid && child->id == id)
			return child;
	return NULL;
}

static void tell(struct keeper *keeper, struct message head, int rank, int to)
{
	head.rank = rank;
	head.to = to;
	head.flags = MSG_URGENT;
	post_send(&keeper->post, letter_new(&head, NULL));
}

/* The dead one's letters are in the inboxes by now, so this news comes after them. */
static void spread_death(struct keeper *keeper, const struct message *news)
{
	const struct site *site = &keeper->site;

	post_bury(&keeper->post, news->subject, news->detail);
	if (site->master_inbox)
		tell(keeper, *news, site->rank, SLUICE_MASTER);
	if (site->gateway_inbox)
		tell(keeper, *news, site->rank, GATEWAY);
	for (struct child *child = keeper->children; child < end_of_children(keeper); child++)
		if (child->pid)
			tell(keeper, *news, site->rank, child->id);
}

static void announce_death(struct keeper *keeper, int id, int status)
{
	struct message news = { .kind = MSG_DIED, .subject = id, .detail = status };

	spread_death(keeper, &news);
	for (int rank = 0; rank < keeper->site.ranks; rank++)
		if (rank != keeper->site.rank)
			tell(keeper, news, rank, KEEPER);
}

static _Noreturn void become_worker(struct keeper *keeper, struct child *child, pid_t parent)
{
	struct peer *self = post_peer(&keeper->post, child->id);
	struct post post;

	if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent)
		_exit(EXIT_FAILURE);
	post_init(&post, &keeper->site, child->id, self->inbox, child - keeper->children);
	self->inbox = NULL;
	for (int id = SLUICE_MASTER + 1; id < (int)keeper->post.nr_peers; id++) {
		if (post_is_dead(&keeper->post, id)) {
			post_peer(&post, id)->dead = true;
			post_peer(&post, id)->status = post_peer(&keeper->post, id)->status;
		}
	}
	post_destroy(&keeper->post);
	for (int i = 0; i < NR_SOURCES; i++)
		close(keeper->sources[i].fd);

	prctl(PR_SET_NAME, keeper->name);
	setrlimit(RLIMIT_NOFILE, &keeper->files);
	sigaction(SIGCHLD, &keeper->on_child, NULL);
	sigprocmask(SIG_SETMASK, &keeper->mask, NULL);
	keeper->main(&post, keeper->context);
	abort();
}

static int start_worker(struct keeper *keeper, int id)
{
	struct peer *peer = post_peer(&keeper->post, id);
	pid_t self = getpid(), pid;
	int porch = FIRST_WORKER_PORCH, error;

	while (keeper->children[porch].pid)
		if (++porch == NR_PORCHES)
			return -EUSERS;
	error = inbox_create(&peer->inbox);
	if (error)
		return error;
	peer->porch = &keeper->site.porches[porch];
	*peer->porch = (struct porch){};
	keeper->children[porch].id = id;
	pid = fork();
	if (pid < 0)
		return -errno;
	if (pid == 0)
		become_worker(keeper, &keeper->children[porch], self);
	keeper->children[porch].pid = pid;
	return 0;
}

static void spawn(struct keeper *keeper, const struct message *order)
{
	struct message answer = { .kind = MSG_ANSWER, .ticket = order->ticket };

	answer.error = start_worker(keeper, order->subject);
	if (answer.error)
		announce_death(keeper, order->subject, W_EXITCODE(EXIT_FAILURE, 0));
	tell(keeper, answer, 0, order->from);
}

static void signal_worker(struct keeper *keeper, const struct message *order)
{
	struct child *child = find_child(keeper, order->subject);

	if (child)
		kill(child->pid, order->detail);
}

static _Noreturn void end_all(struct keeper *keeper)
{
	for (struct child *child = keeper->children; child < end_of_children(keeper); child++)
		if (child->pid)
			kill(child->pid, SIGKILL);
	while (wait(NULL) > 0)
		;
	_exit(EXIT_SUCCESS);
}

static void take_order(struct keeper *keeper)
{
	struct message order;

	if (read(keeper->sources[ORDERS].fd, &order, sizeof(order)) != sizeof(order))
		end_all(keeper);
	if (order.kind == MSG_SPAWN)
		spawn(keeper, &order);
	else if (order.kind == MSG_SIGNAL)
		signal_worker(keeper, &order);
	else
		spread_death(keeper, &order);
}

static void hand_out_inbox(struct keeper *keeper)
{
	int id, socket = sluice_fd_receive(keeper->sources[DIRECTORY].fd, &id, sizeof(id));
	struct child *child;
	int porch;

	if (socket < 0)
		return;
	child = find_child(keeper, id);
	porch = child ? child - keeper->children : -ESRCH;
	if (send(socket, &porch, sizeof(porch), MSG_NOSIGNAL) > 0 && child)
		sluice_chan_send(post_peer(&keeper->post, id)->inbox, socket);
	close(socket);
}

static void reap(struct keeper *keeper)
{
	struct signalfd_siginfo info;
	int status;
	pid_t pid;

	if (read(keeper->sources[CHILDREN].fd, &info, sizeof(info)) < 0)
		return;
	while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
		for (struct child *child = keeper->children; child < end_of_children(keeper);
		     child++) {
			if (child->pid == pid) {
				child->pid = 0;
				announce_death(keeper, child->id, status);
			}
		}
	}
}

/* Signals to the whole process group, such as Ctrl-C, are for the user's processes to judge. */
static void stand_apart(struct keeper *keeper)
{
	sigset_t signals;

	sigfillset(&signals);
	sigprocmask(SIG_SETMASK, &signals, &keeper->mask);
	sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL }, &keeper->on_child);
	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	keeper->sources[CHILDREN].fd = signalfd(-1, &signals, SFD_CLOEXEC);

	getrlimit(RLIMIT_NOFILE, &keeper->files);
	setrlimit(RLIMIT_NOFILE,
		  &(struct rlimit){ keeper->files.rlim_max, keeper->files.rlim_max });
	prctl(PR_GET_NAME, keeper->name);
	prctl(PR_SET_NAME, "pool-keeper");
	sluice_park = NULL;
	if (keeper->site.ranks > 1)
		launch_claim();
}

static _Noreturn void keep(struct keeper *keeper)
{
	static void (*const handlers[NR_SOURCES])(struct keeper *) = {
		[PARENT] = end_all,    [LIFELINE] = end_all,	     [CHILDREN] = reap,
		[ORDERS] = take_order, [DIRECTORY] = hand_out_inbox,
	};
	int64_t next_trim = 0;

	stand_apart(keeper);
	if (keeper->sources[CHILDREN].fd < 0)
		end_all(keeper);
	post_init(&keeper->post, &keeper->site, KEEPER, NULL, 0);
	for (int i = 0; i < NR_SOURCES; i++)
		keeper->sources[i].events = POLLIN;
	for (;;) {
		int64_t nap = post_flush(&keeper->post);
		struct timespec time = { .tv_nsec = nap < 0 ? TRIM_EVERY_NS : nap };

		if (ppoll(keeper->sources, NR_SOURCES, &time, NULL) > 0)
			for (int i = 0; i < NR_SOURCES; i++)
				if (keeper->sources[i].revents)
					handlers[i](keeper);
		if (sluice_now() >= next_trim) {
			heap_trim(&keeper->post.heap);
			next_trim = sluice_deadline(TRIM_EVERY_NS);
		}
	}
}

static int connect_ends(int *ours, struct pollfd *keepers)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return -errno;
	*ours = ends[0];
	keepers->fd = ends[1];
	return 0;
}

static int furnish(struct site *site, struct keeper_link *link, struct pollfd *sources)
{
	void *porches = mmap(NULL, PORCHES_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
			     -1, 0);
	int error;

	if (porches == MAP_FAILED)
		return -errno;
	site->porches = porches;
	/* Before Linux 5.3 this fails, and the lifeline has to do. */
	sources[PARENT].fd = syscall(SYS_pidfd_open, getpid(), 0);
	error = connect_ends(&link->lifeline, &sources[LIFELINE]);
	error = error ?: connect_ends(&site->orders, &sources[ORDERS]);
	error = error ?: connect_ends(&site->directory, &sources[DIRECTORY]);
	if (!error && site->rank == 0)
		error = inbox_create(&site->master_inbox);
	if (!error && site->ranks > 1)
		error = inbox_create(&site->gateway_inbox);
	return error;
}

int keeper_start(struct keeper_link *link, struct site *site, worker_main_fn *main,
		 const void *context)
{
	struct keeper *keeper = calloc(1, sizeof(*keeper));
	int error;

	if (!keeper)
		return -ENOMEM;
	for (int i = 0; i < NR_SOURCES; i++)
		keeper->sources[i].fd = -1;
	*link = (struct keeper_link){ .pid = -1, .lifeline = -1 };
	site->orders = site->directory = -1;
	heap_create(&site->heap);
	error = furnish(site, link, keeper->sources);
	if (!error) {
		fflush(NULL); /* or each worker would write it again */
		link->pid = fork();
		error = link->pid < 0 ? -errno : 0;
	}
	if (link->pid == 0) {
		close(link->lifeline);
		keeper->site = *site;
		keeper->main = main;
		keeper->context = context;
		keep(keeper);
	}
	for (int i = 0; i < NR_SOURCES; i++)
		close(keeper->sources[i].fd);
	free(keeper);
	if (error) {
		keeper_stop(link);
		site_destroy(site);
	}
	return error;
}

bool keeper_is_lost(const struct site *site)
{
	return poll(&(struct pollfd){ .fd = site->orders }, 1, 0) > 0;
}

void keeper_stop(struct keeper_link *link)
{
	/* Unlike a close, this is felt even if some child has a copy. */
	shutdown(link->lifeline, SHUT_RDWR);
	if (link->pid > 0)
		TEMP_FAILURE_RETRY(waitpid(link->pid, NULL, 0));
	close(link->lifeline);
}

void site_destroy(struct site *site)
{
	close(site->orders);
	close(site->directory);
	sluice_chan_free(site->master_inbox);
	sluice_chan_free(site->gateway_inbox);
	if (site->porches)
		munmap(site->porches, PORCHES_SIZE);
	heap_destroy(&site->heap);
}
