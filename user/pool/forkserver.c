// SPDX-License-Identifier: MIT
#include "forkserver.h"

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

#include "inherit.h"
#include "launch.h"
#include "os/clock.h"
#include "os/compat.h"
#include "os/socket.h"
#include "os/wait.h"

#define TRIM_EVERY_NS 500000000
#define RETRY_EVERY_NS 5000000 /* a notice that found an inbox full */
#define SIGNALS_SIZE (NR_INBOXES * sizeof(struct inbox_signal))

enum {
	PARENT_PIDFD,
	PARENT_SOCKET,
	CHILDREN,
	COMMANDS,
	DIRECTORY,
	NR_SOURCES
};

struct child {
	int id;
	pid_t pid; /* 0: unused */
};

struct forkserver {
	struct local_rank local;
	struct mailbox mailbox;
	struct pollfd sources[NR_SOURCES];
	struct child children[NR_INBOXES]; /* by index of inbox */
	worker_main_fn *main;
	const void *context;
	uint64_t seed;

	/* What the fork server changes for itself, and gives back to each worker */
	sigset_t mask;
	struct sigaction on_child;
	struct rlimit files;
	char name[16];
};

static struct child *end_of_children(struct forkserver *server)
{
	return server->children + NR_INBOXES;
}

static struct child *find_child(struct forkserver *server, int id)
{
	for (struct child *child = server->children; child < end_of_children(server); child++)
		if (child->pid && child->id == id)
			return child;
	return NULL;
}

static void tell(struct forkserver *server, struct header header, int rank, int to)
{
	header.rank = rank;
	header.to = to;
	header.flags = MSG_URGENT;
	mailbox_send(&server->mailbox, message_new(&header, NULL));
}

/* The dead worker's messages are in the inboxes by now, so this notice comes after them. */
static void forward_death(struct forkserver *server, const struct header *notice)
{
	const struct local_rank *local = &server->local;

	mailbox_mark_dead(&server->mailbox, notice->subject, notice->detail);
	if (local->master_inbox)
		tell(server, *notice, local->rank, SLUICE_MASTER);
	if (local->gateway_inbox)
		tell(server, *notice, local->rank, GATEWAY);
	for (struct child *child = server->children; child < end_of_children(server); child++)
		if (child->pid)
			tell(server, *notice, local->rank, child->id);
}

static void announce_death(struct forkserver *server, int id, int status)
{
	struct header notice = { .kind = MSG_DIED, .subject = id, .detail = status };

	forward_death(server, &notice);
	for (int rank = 0; rank < server->local.ranks; rank++)
		if (rank != server->local.rank)
			tell(server, notice, rank, FORKSERVER);
}

static _Noreturn void become_worker(struct forkserver *server, struct child *child, pid_t parent)
{
	struct peer *self = mailbox_peer(&server->mailbox, child->id);
	struct mailbox mailbox;

	if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent)
		_exit(EXIT_FAILURE);
	mailbox_init(&mailbox, &server->local, child->id, self->inbox, child - server->children);
	self->inbox = NULL;
	for (int id = SLUICE_MASTER + 1; id < (int)server->mailbox.nr_peers; id++) {
		if (mailbox_is_dead(&server->mailbox, id)) {
			mailbox_peer(&mailbox, id)->dead = true;
			mailbox_peer(&mailbox, id)->status =
				mailbox_peer(&server->mailbox, id)->status;
		}
	}
	mailbox_destroy(&server->mailbox);
	for (int i = 0; i < NR_SOURCES; i++)
		close(server->sources[i].fd);

	prctl(PR_SET_NAME, server->name);
	setrlimit(RLIMIT_NOFILE, &server->files);
	sigaction(SIGCHLD, &server->on_child, NULL);
	sigprocmask(SIG_SETMASK, &server->mask, NULL);
	seed_worker(server->seed, child->id);
	server->main(&mailbox, server->context);
	__builtin_unreachable();
}

static int start_worker(struct forkserver *server, int id)
{
	struct peer *peer = mailbox_peer(&server->mailbox, id);
	pid_t self = getpid(), pid;
	int index = FIRST_WORKER_INDEX, error;

	if (server->mailbox.out_of_memory)
		return -ENOMEM;
	while (server->children[index].pid)
		if (++index == NR_INBOXES)
			return -EUSERS;
	error = inbox_create(&peer->inbox);
	if (error)
		return error;
	peer->signal = &server->local.signals[index];
	*peer->signal = (struct inbox_signal){};
	server->children[index].id = id;
	pid = fork();
	if (pid < 0)
		return -errno;
	if (pid == 0)
		become_worker(server, &server->children[index], self);
	server->children[index].pid = pid;
	return 0;
}

static void spawn(struct forkserver *server, const struct header *command)
{
	struct header answer = { .kind = MSG_ANSWER, .ticket = command->ticket };

	answer.error = start_worker(server, command->subject);
	if (answer.error)
		announce_death(server, command->subject, W_EXITCODE(EXIT_FAILURE, 0));
	tell(server, answer, 0, command->from);
}

static void signal_worker(struct forkserver *server, const struct header *command)
{
	struct child *child = find_child(server, command->subject);

	if (child)
		kill(child->pid, command->detail);
}

static _Noreturn void end_all(struct forkserver *server)
{
	for (struct child *child = server->children; child < end_of_children(server); child++)
		if (child->pid)
			kill(child->pid, SIGKILL);
	while (wait(NULL) > 0)
		;
	_exit(EXIT_SUCCESS);
}

static void take_command(struct forkserver *server)
{
	struct header command;

	if (read(server->sources[COMMANDS].fd, &command, sizeof(command)) != sizeof(command))
		end_all(server);
	if (command.kind == MSG_SPAWN)
		spawn(server, &command);
	else if (command.kind == MSG_SIGNAL)
		signal_worker(server, &command);
	else
		forward_death(server, &command);
}

static void hand_out_inbox(struct forkserver *server)
{
	int id, socket = sluice_fd_receive(server->sources[DIRECTORY].fd, &id, sizeof(id));
	struct child *child;
	int index;

	if (socket < 0)
		return;
	child = find_child(server, id);
	index = child ? child - server->children : -ESRCH;
	if (send(socket, &index, sizeof(index), MSG_NOSIGNAL) > 0 && child)
		sluice_chan_send(mailbox_peer(&server->mailbox, id)->inbox, socket);
	close(socket);
}

static void reap(struct forkserver *server)
{
	struct signalfd_siginfo info;
	int status;
	pid_t pid;

	if (read(server->sources[CHILDREN].fd, &info, sizeof(info)) < 0)
		return;
	while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
		for (struct child *child = server->children; child < end_of_children(server);
		     child++) {
			if (child->pid == pid) {
				child->pid = 0;
				announce_death(server, child->id, status);
			}
		}
	}
}

/* Signals to the whole process group, such as Ctrl-C, are for the user's processes to judge. */
static void set_up_process(struct forkserver *server)
{
	sigset_t signals;

	sigfillset(&signals);
	sigprocmask(SIG_SETMASK, &signals, &server->mask);
	sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL }, &server->on_child);
	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	server->sources[CHILDREN].fd = signalfd(-1, &signals, SFD_CLOEXEC);

	getrlimit(RLIMIT_NOFILE, &server->files);
	setrlimit(RLIMIT_NOFILE,
		  &(struct rlimit){ server->files.rlim_max, server->files.rlim_max });
	prctl(PR_GET_NAME, server->name);
	prctl(PR_SET_NAME, "pool-forkserver");
	sluice_park = NULL;
	if (server->local.ranks > 1)
		launch_claim();
}

static _Noreturn void supervise(struct forkserver *server)
{
	static void (*const handlers[NR_SOURCES])(struct forkserver *) = {
		[PARENT_PIDFD] = end_all,  [PARENT_SOCKET] = end_all,	 [CHILDREN] = reap,
		[COMMANDS] = take_command, [DIRECTORY] = hand_out_inbox,
	};
	pid_t parent = getppid();
	int64_t next_trim = 0;

	set_up_process(server);
	if (server->sources[CHILDREN].fd < 0)
		end_all(server);
	mailbox_init(&server->mailbox, &server->local, FORKSERVER, NULL, 0);
	for (int i = 0; i < NR_SOURCES; i++)
		server->sources[i].events = POLLIN;
	for (;;) {
		struct timespec time = { .tv_nsec = mailbox_flush(&server->mailbox) ?
							    RETRY_EVERY_NS :
							    TRIM_EVERY_NS };

		if (server->mailbox.out_of_memory ||
		    (server->sources[PARENT_PIDFD].fd < 0 && getppid() != parent))
			end_all(server);
		if (ppoll(server->sources, NR_SOURCES, &time, NULL) > 0)
			for (int i = 0; i < NR_SOURCES; i++)
				if (server->sources[i].revents)
					handlers[i](server);
		if (sluice_now() >= next_trim) {
			heap_trim(&server->mailbox.heap);
			next_trim = sluice_deadline(TRIM_EVERY_NS);
		}
	}
}

static int connect_ends(int *ours, struct pollfd *theirs)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return -errno;
	*ours = ends[0];
	theirs->fd = ends[1];
	return 0;
}

static int create_shared(struct local_rank *local, struct forkserver_link *link,
			 struct pollfd *sources)
{
	void *signals = mmap(NULL, SIGNALS_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
			     -1, 0);
	int error;

	if (signals == MAP_FAILED)
		return -errno;
	local->signals = signals;
	/* Before Linux 5.3 this fails, and the server looks at its parent's pid instead. */
	sources[PARENT_PIDFD].fd = syscall(SYS_pidfd_open, getpid(), 0);
	error = connect_ends(&link->parent_socket, &sources[PARENT_SOCKET]);
	error = error ?: connect_ends(&local->commands, &sources[COMMANDS]);
	error = error ?: connect_ends(&local->directory, &sources[DIRECTORY]);
	if (!error && local->rank == 0)
		error = inbox_create(&local->master_inbox);
	if (!error && local->ranks > 1)
		error = inbox_create(&local->gateway_inbox);
	return error;
}

int forkserver_start(struct forkserver_link *link, struct local_rank *local, worker_main_fn *main,
		     const void *context)
{
	struct forkserver *server = calloc(1, sizeof(*server));
	int error;

	if (!server)
		return -ENOMEM;
	for (int i = 0; i < NR_SOURCES; i++)
		server->sources[i].fd = -1;
	*link = (struct forkserver_link){ .pid = -1, .parent_socket = -1 };
	local->commands = local->directory = -1;
	heap_create(&local->heap);
	error = create_shared(local, link, server->sources);
	if (!error) {
		link->pid = fork_for_workers(&server->seed);
		error = link->pid < 0 ? link->pid : 0;
	}
	if (link->pid == 0) {
		close(link->parent_socket);
		server->local = *local;
		server->main = main;
		server->context = context;
		supervise(server);
	}
	for (int i = 0; i < NR_SOURCES; i++)
		close(server->sources[i].fd);
	free(server);
	if (error) {
		forkserver_stop(link);
		local_rank_destroy(local);
	}
	return error;
}

bool forkserver_is_lost(const struct local_rank *local)
{
	return poll(&(struct pollfd){ .fd = local->commands }, 1, 0) > 0;
}

void forkserver_stop(struct forkserver_link *link)
{
	/* Unlike a close, this is felt even if some child has a copy. */
	shutdown(link->parent_socket, SHUT_RDWR);
	if (link->pid > 0)
		TEMP_FAILURE_RETRY(waitpid(link->pid, NULL, 0));
	close(link->parent_socket);
}

void local_rank_destroy(struct local_rank *local)
{
	close(local->commands);
	close(local->directory);
	sluice_chan_free(local->master_inbox);
	sluice_chan_free(local->gateway_inbox);
	if (local->signals)
		munmap(local->signals, SIGNALS_SIZE);
	heap_destroy(&local->heap);
}
