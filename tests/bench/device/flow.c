// SPDX-License-Identifier: MIT
/*
 * flow messages|stream|socket|pipe calls|io_uring SIZE: prints the MB/s from one process to another
 * that use only a descriptor, as a program with no libsluice does.
 */
#include <err.h>
#include <fcntl.h>
#include <liburing.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <sluice.h>

#define ROOM (1 << 20) /* of a pipe or a socket: the most that a user may ask for a pipe */
#define CAPACITY 256
#define STREAM_SIZE 65536
#define BATCH 16
#define DURATION 300000000

static struct io_uring ring;
static char *buffer;
static size_t size;

static void open_channel(bool stream, int ends[2])
{
	sluice_chan *chan;

	if (sluice_chan_create("flow", CAPACITY, stream ? STREAM_SIZE : size,
			       stream * SLUICE_CHAN_STREAM, &chan))
		errx(1, "cannot make a channel");
	ends[0] = open("/dev/sluice/flow", O_RDONLY);
	ends[1] = open("/dev/sluice/flow", O_WRONLY);
	sluice_chan_unlink("flow");
}

static void open_ends(const char *way, int ends[2])
{
	if (!strcmp(way, "pipe")) {
		if (pipe(ends) || fcntl(ends[0], F_SETPIPE_SZ, ROOM) < 0)
			err(1, "pipe");
	} else if (!strcmp(way, "socket")) {
		if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) ||
		    setsockopt(ends[1], SOL_SOCKET, SO_SNDBUFFORCE, &(int){ ROOM }, sizeof(int)))
			err(1, "socketpair");
	} else {
		open_channel(!strcmp(way, "stream"), ends);
	}
}

static size_t by_call(int fd, bool writing)
{
	ssize_t moved = writing ? write(fd, buffer, size) : read(fd, buffer, size);

	if (moved <= 0)
		err(1, writing ? "write" : "read");
	return moved;
}

static size_t by_uring(int fd, bool writing)
{
	struct io_uring_cqe *cqe;
	unsigned int head;
	size_t moved = 0;

	for (int i = 0; i < BATCH; i++)
		io_uring_prep_rw(writing ? IORING_OP_WRITE : IORING_OP_READ,
				 io_uring_get_sqe(&ring), fd, buffer, size, -1);
	do
		io_uring_submit_and_wait(&ring, BATCH);
	while (io_uring_cq_ready(&ring) < BATCH);
	io_uring_for_each_cqe(&ring, head, cqe) {
		if (cqe->res <= 0)
			errx(1, "io_uring: %s", strerror(-cqe->res));
		moved += cqe->res;
	}
	io_uring_cq_advance(&ring, BATCH);
	return moved;
}

static double rate(size_t (*move)(int fd, bool writing), int fd)
{
	int64_t start = sluice_now();
	size_t moved = 0;

	while (sluice_now() - start < DURATION)
		for (int i = 0; i < 8; i++)
			moved += move(fd, false);
	return (double)moved * 1e3 / (double)(sluice_now() - start);
}

int main(int argc, char **argv)
{
	size_t (*move)(int fd, bool writing);
	int ends[2];
	pid_t writer;

	size = argc == 4 ? strtoul(argv[3], NULL, 10) : 0;
	if (!size)
		errx(2, "usage: flow messages|stream|socket|pipe calls|io_uring SIZE");
	move = strcmp(argv[2], "io_uring") ? by_call : by_uring;
	open_ends(argv[1], ends);
	writer = fork();
	buffer = malloc(size);
	if (writer < 0 || !buffer ||
	    io_uring_queue_init(BATCH, &ring,
				IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN))
		errx(1, "cannot start");
	memset(buffer, writer ? 0 : 'x', size);
	if (!writer)
		for (;;)
			move(ends[1], true);

	/* Once round the ring, whose pages are new. */
	for (size_t moved = 0; moved < CAPACITY * size;)
		moved += move(ends[0], false);
	printf("%.4g\n", rate(move, ends[0]));
	kill(writer, SIGKILL);
	wait(NULL);
	if (*buffer != 'x')
		errx(1, "the bytes did not arrive");
	return 0;
}
