// SPDX-License-Identifier: MIT
#include "supervisor.h"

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

#define TRIM_EVERY_NS 500000000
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

struct supervisor {
	struct local_rank local;
	struct mailbox mailbox;
	struct pollfd sources[NR_SOURCES];
	struct child children[NR_INBOXES]; /* by index of inbox */
	worker_main_fn *main;
	const void *context;
	uint64_t seed;

	/* What the supervisor changes for itself, and gives back to each worker */
	sigset_t mask;
	struct sigaction on_child;
	struct rlimit files;
	char name[16];
};

static struct child *end_of_children(struct supervisor *supervisor)
{
	return supervisor->children + NR_INBOXES;
}

static struct child *find_child(struct supervisor *supervisor, int id)
{
	for (struct child *child = supervisor->children; child < end_of_children(supervisor);
	     child++)
		if (child->pid && child->id == id)
			return child;
	return NULL;
}

static void tell(struct supervisor *supervisor, struct header header, int rank, int to)
{
	header.rank = rank;
	header.to = to;
	header.flags = MSG_URGENT;
	mailbox_send(&supervisor->mailbox, message_new(&header, NULL));
}

/* The dead worker's messages are in the inboxes by now, so this notice comes after them. */
static void forward_death(struct supervisor *supervisor, const struct header *notice)
{
	const struct local_rank *local = &supervisor->local;

	mailbox_mark_dead(&supervisor->mailbox, notice->subject, notice->detail);
	if (local->master_inbox)
		tell(supervisor, *notice, local->rank, SLUICE_MASTER);
	if (local->gateway_inbox)
		tell(supervisor, *notice, local->rank, GATEWAY);
	for (struct child *child = supervisor->children; child < end_of_children(supervisor);
	     child++)
		if (child->pid)
			tell(supervisor, *notice, local->rank, child->id);
}

static void announce_death(struct supervisor *supervisor, int id, int status)
{
	struct header notice = { .kind = MSG_DIED, .subject = id, .detail = status };

	forward_death(supervisor, &notice);
	for (int rank = 0; rank < supervisor->local.ranks; rank++)
		if (rank != supervisor->local.rank)
			tell(supervisor, notice, rank, SUPERVISOR);
}

static _Noreturn void become_worker(struct supervisor *supervisor, struct child *child,
				    pid_t parent)
{
	struct peer *self = mailbox_peer(&supervisor->mailbox, child->id);
	struct mailbox mailbox;

	if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent)
		_exit(EXIT_FAILURE);
	mailbox_init(&mailbox, &supervisor->local, child->id, self->inbox,
		     child - supervisor->children);
	self->inbox = NULL;
	for (int id = SLUICE_MASTER + 1; id < (int)supervisor->mailbox.nr_peers; id++) {
		if (mailbox_is_dead(&supervisor->mailbox, id)) {
			mailbox_peer(&mailbox, id)->dead = true;
			mailbox_peer(&mailbox, id)->status =
				mailbox_peer(&supervisor->mailbox, id)->status;
		}
	}
	mailbox_destroy(&supervisor->mailbox);
	for (int i = 0; i < NR_SOURCES; i++)
		close(supervisor->sources[i].fd);

	prctl(PR_SET_NAME, supervisor->name);
	setrlimit(RLIMIT_NOFILE, &supervisor->files);
	sigaction(SIGCHLD, &supervisor->on_child, NULL);
	sigprocmask(SIG_SETMASK, &supervisor->mask, NULL);
	seed_worker(supervisor->seed, child->id);
	supervisor->main(&mailbox, supervisor->context);
	__builtin_unreachable();
}

static int start_worker(struct supervisor *supervisor, int id)
{
	struct peer *peer = mailbox_peer(&supervisor->mailbox, id);
	pid_t self = getpid(), pid;
	int index = FIRST_WORKER_INDEX, error;

	if (supervisor->mailbox.out_of_memory)
		return -ENOMEM;
	while (supervisor->children[index].pid)
		if (++index == NR_INBOXES)
			return -EUSERS;
	error = inbox_create(&peer->inbox);
	if (error)
		return error;
	peer->signal = &supervisor->local.signals[index];
	*peer->signal = (struct inbox_signal){};
	supervisor->children[index].id = id;
	pid = fork();
	if (pid < 0)
		return -errno;
	if (pid == 0)
		become_worker(supervisor, &supervisor->children[index], self);
	supervisor->children[index].pid = pid;
	return 0;
}

static void spawn(struct supervisor *supervisor, const struct header *command)
{
	struct header answer = { .kind = MSG_ANSWER, .ticket = command->ticket };

	answer.error = start_worker(supervisor, command->subject);
	if (answer.error)
		announce_death(supervisor, command->subject, W_EXITCODE(EXIT_FAILURE, 0));
	tell(supervisor, answer, 0, command->from);
}

static void signal_worker(struct supervisor *supervisor, const struct header *command)
{
	struct child *child = find_child(supervisor, command->subject);

	if (child)
		kill(child->pid, command->detail);
}

static _Noreturn void end_all(struct supervisor *supervisor)
{
	for (struct child *child = supervisor->children; child < end_of_children(supervisor);
	     child++)
		if (child->pid)
			kill(child->pid, SIGKILL);
	while (wait(NULL) > 0)
		;
	_exit(EXIT_SUCCESS);
}

static void take_command(struct supervisor *supervisor)
{
	struct header command;

	if (read(supervisor->sources[COMMANDS].fd, &command, sizeof(command)) != sizeof(command))
		end_all(supervisor);
	if (command.kind == MSG_SPAWN)
		spawn(supervisor, &command);
	else if (command.kind == MSG_SIGNAL)
		signal_worker(supervisor, &command);
	else
		forward_death(supervisor, &command);
}

static void hand_out_inbox(struct supervisor *supervisor)
{
	int id, socket = sluice_fd_receive(supervisor->sources[DIRECTORY].fd, &id, sizeof(id));
	struct child *child;
	int index;

	if (socket < 0)
		return;
	child = find_child(supervisor, id);
	index = child ? child - supervisor->children : -ESRCH;
	if (send(socket, &index, sizeof(index), MSG_NOSIGNAL) > 0 && child)
		sluice_chan_send(mailbox_peer(&supervisor->mailbox, id)->inbox, socket);
	close(socket);
}

static void reap(struct supervisor *supervisor)
{
	struct signalfd_siginfo info;
	int status;
	pid_t pid;

	if (read(supervisor->sources[CHILDREN].fd, &info, sizeof(info)) < 0)
		return;
	while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
		for (struct child *child = supervisor->children;
		     child < end_of_children(supervisor); child++) {
			if (child->pid == pid) {
				child->pid = 0;
				announce_death(supervisor, child->id, status);
			}
		}
	}
}

/* Signals to the whole process group, such as Ctrl-C, are for the user's processes to judge. */
static void set_up_process(struct supervisor *supervisor)
{
	sigset_t signals;

	sigfillset(&signals);
	sigprocmask(SIG_SETMASK, &signals, &supervisor->mask);
	sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL }, &supervisor->on_child);
	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	supervisor->sources[CHILDREN].fd = signalfd(-1, &signals, SFD_CLOEXEC);

	getrlimit(RLIMIT_NOFILE, &supervisor->files);
	setrlimit(RLIMIT_NOFILE,
		  &(struct rlimit){ supervisor->files.rlim_max, supervisor->files.rlim_max });
	prctl(PR_GET_NAME, supervisor->name);
	prctl(PR_SET_NAME, "pool-supervisor");
	sluice_park = NULL;
	if (supervisor->local.ranks > 1)
		launch_claim();
}

static _Noreturn void supervise(struct supervisor *supervisor)
{
	static void (*const handlers[NR_SOURCES])(struct supervisor *) = {
		[PARENT_PIDFD] = end_all,  [PARENT_SOCKET] = end_all,	 [CHILDREN] = reap,
		[COMMANDS] = take_command, [DIRECTORY] = hand_out_inbox,
	};
	int64_t next_trim = 0;

	set_up_process(supervisor);
	if (supervisor->sources[CHILDREN].fd < 0)
		end_all(supervisor);
	mailbox_init(&supervisor->mailbox, &supervisor->local, SUPERVISOR, NULL, 0);
	for (int i = 0; i < NR_SOURCES; i++)
		supervisor->sources[i].events = POLLIN;
	for (;;) {
		int64_t nap = mailbox_flush(&supervisor->mailbox);
		struct timespec time = { .tv_nsec = nap < 0 ? TRIM_EVERY_NS : nap };

		if (supervisor->mailbox.out_of_memory)
			end_all(supervisor);
		if (ppoll(supervisor->sources, NR_SOURCES, &time, NULL) > 0)
			for (int i = 0; i < NR_SOURCES; i++)
				if (supervisor->sources[i].revents)
					handlers[i](supervisor);
		if (sluice_now() >= next_trim) {
			heap_trim(&supervisor->mailbox.heap);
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

static int create_shared(struct local_rank *local, struct supervisor_link *link,
			 struct pollfd *sources)
{
	void *signals = mmap(NULL, SIGNALS_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
			     -1, 0);
	int error;

	if (signals == MAP_FAILED)
		return -errno;
	local->signals = signals;
	/* Before Linux 5.3 this fails, and only the socket tells of the end of the parent. */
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

int pool_supervisor_start(struct supervisor_link *link, struct local_rank *local,
			  worker_main_fn *main, const void *context)
{
	struct supervisor *supervisor = calloc(1, sizeof(*supervisor));
	int error;

	if (!supervisor)
		return -ENOMEM;
	for (int i = 0; i < NR_SOURCES; i++)
		supervisor->sources[i].fd = -1;
	*link = (struct supervisor_link){ .pid = -1, .parent_socket = -1 };
	local->commands = local->directory = -1;
	heap_create(&local->heap);
	error = create_shared(local, link, supervisor->sources);
	if (!error) {
		link->pid = fork_for_workers(&supervisor->seed);
		error = link->pid < 0 ? link->pid : 0;
	}
	if (link->pid == 0) {
		close(link->parent_socket);
		supervisor->local = *local;
		supervisor->main = main;
		supervisor->context = context;
		supervise(supervisor);
	}
	for (int i = 0; i < NR_SOURCES; i++)
		close(supervisor->sources[i].fd);
	free(supervisor);
	if (error) {
		pool_supervisor_stop(link);
		local_rank_destroy(local);
	}
	return error;
}

bool supervisor_is_lost(const struct local_rank *local)
{
	return poll(&(struct pollfd){ .fd = local->commands }, 1, 0) > 0;
}

void pool_supervisor_stop(struct supervisor_link *link)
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
