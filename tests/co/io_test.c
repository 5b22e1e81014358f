// SPDX-License-Identifier: MIT
/* Read, write, accept and connect. */
#include <arpa/inet.h>
#include <pthread.h>

#include "helpers.h"

#define BIG (1 << 20)

/* As CO_TEST, where there is io_uring. */
#define IO_TEST(name, fewest)                                                    \
	static void name##_body(void);                                           \
	TEST(name)                                                               \
	{                                                                        \
		if (syscall(SYS_io_uring_setup, 0, NULL) < 0 && errno != EFAULT) \
			SKIP(return, "no io_uring: %s", strerror(errno));        \
		for (threads = fewest; threads <= 3; threads++)                  \
			ASSERT_EQ(0, sluice_co_run(threads, call, name##_body)); \
	}                                                                        \
	static void name##_body(void)

static void *reading_byte(void *fd)
{
	char byte;
	ssize_t size = sluice_co_read((long)fd, &byte, 1, SLUICE_FOREVER);

	return (void *)(size == 1 ? byte : size);
}

static void *writing_big(void *fd)
{
	char *bytes = malloc(BIG);

	fill(bytes, BIG, 7);
	CHECK(sluice_co_write((long)fd, bytes, BIG, LONG) == BIG);
	close((long)fd);
	free(bytes);
	return NULL;
}

static void read_big(int fd)
{
	char *bytes = malloc(BIG + 1);
	ssize_t size, have = 0;

	while ((size = sluice_co_read(fd, bytes + have, BIG + 1 - have, LONG)) > 0)
		have += size;
	CHECK(!size && have == BIG && verified(bytes, BIG) == 7);
	close(fd);
	free(bytes);
}

IO_TEST(pipes_sockets_and_files_carry_everything, 1)
{
	int fds[2];

	for (int i = 0; i < 4; i++) {
		int flags = i % 2 ? O_NONBLOCK : 0;

		CHECK(!(i < 2 ? pipe2(fds, flags) :
				socketpair(AF_UNIX, SOCK_STREAM | flags, 0, fds)));
		detach(writing_big, fds[1]);
		read_big(fds[0]);
	}
	fds[0] = memfd_create("file", 0);
	CHECK(sluice_co_write(fds[0], "head", 4, LONG) == 4);
	join(spawn(writing_big, dup(fds[0])));
	CHECK(lseek(fds[0], 4, SEEK_SET) == 4);
	read_big(fds[0]);
}

IO_TEST(timeouts_and_errors, 1)
{
	static char bytes[BIG];
	ssize_t sent;
	int fds[2];

	CHECK(!socketpair(AF_UNIX, SOCK_STREAM, 0, fds));
	CHECK(sluice_co_read(fds[0], bytes, 1, 0) == -EAGAIN);
	CHECK(sluice_co_read(fds[0], bytes, 1, MS) == -ETIMEDOUT);
	CHECK(sluice_co_read(fds[0], bytes, 0, LONG) == 0);
	CHECK(sluice_co_write(fds[1], "ab", 2, 0) == 2 && sluice_co_read(fds[0], bytes, 9, 0) == 2);
	sent = sluice_co_write(fds[1], bytes, BIG, 2 * MS);
	CHECK(sent > 0 && sent < BIG && recv(fds[0], bytes, BIG, MSG_DONTWAIT) == sent);
	close(fds[0]);
	CHECK(sluice_co_write(fds[1], "a", 1, LONG) == -EPIPE);
	CHECK(sluice_co_read(-1, bytes, 1, LONG) == -EBADF);
	close(fds[1]);

	fds[0] = open("/proc/self/exe", O_RDONLY);
	CHECK(sluice_co_read(fds[0], bytes, 4, LONG) == 4 && !memcmp(bytes, "\177ELF", 4));
	close(fds[0]);
}

static void *counting_slowly(void *fd)
{
	for (int i = 0; i < 500 * soak(); i++) {
		CHECK(write((long)fd, &(char){ i }, 1) == 1);
		usleep(i % 20);
	}
	close((long)fd);
	return NULL;
}

IO_TEST(a_read_that_times_out_loses_no_byte, 1)
{
	unsigned int seed = 1;
	int fds[2], count = 0;
	pthread_t thread;
	ssize_t size;
	char byte;

	CHECK(!socketpair(AF_UNIX, SOCK_STREAM, 0, fds));
	CHECK(!pthread_create(&thread, NULL, counting_slowly, (void *)(long)fds[1]));
	while ((size = sluice_co_read(fds[0], &byte, 1, 1 + rand_r(&seed) % 80000)))
		CHECK(size == -ETIMEDOUT || (size == 1 && byte == (char)count++));
	CHECK(count == 500 * soak() && !pthread_join(thread, NULL));
	close(fds[0]);
}

/* More than either of the ring's queues holds. */
IO_TEST(thousands_of_reads_complete_or_are_cancelled, 1)
{
	static sluice_co *readers[THOUSANDS(5)];
	static char bytes[THOUSANDS(5)];
	const int all = THOUSANDS(5), cancelled = all / 10;
	int fds[2];

	memset(bytes, 'x', sizeof(bytes));
	CHECK(!pipe(fds));
	for (int i = 0; i < all; i++)
		readers[i] = spawn(reading_byte, fds[0]);
	sluice_co_sleep(MS);
	for (int i = 0; i < cancelled; i++)
		sluice_co_cancel(readers[i]);
	for (int i = 0; i < cancelled; i++)
		CHECK(join(readers[i]) == -ECANCELED);
	CHECK(write(fds[1], bytes, all - cancelled) == all - cancelled);
	for (int i = cancelled; i < all; i++)
		CHECK(join(readers[i]) == 'x');
	close(fds[0]);
	close(fds[1]);
}

IO_TEST(a_held_thread_holds_up_no_io, 2)
{
	int fds[2];

	CHECK(!pipe(fds));
	for (int round = 0; round < 10; round++) {
		sluice_co *reader = spawn(reading_byte, fds[0]);

		sluice_co_yield();
		CHECK(write(fds[1], "x", 1) == 1 && EVENTUALLY(sluice_co_done(reader)));
		CHECK(join(reader) == 'x');
	}
}

IO_TEST(a_process_wakes_a_thread_that_waits_for_io, 1)
{
	sluice_chan *chan = new_chan(1, 8);
	pid_t child = CHILD(usleep(10000); put(chan, 5, LONG));
	sluice_co *reader;
	int fds[2];

	CHECK(!pipe(fds));
	reader = spawn(reading_byte, fds[0]);
	CHECK(take(chan, LONG) == 5 && succeeds(child));
	close(fds[1]);
	CHECK(join(reader) == 0);
}

static void *connecting(void *address)
{
	static int count;
	int fd = socket(AF_INET, SOCK_STREAM | (ADD(count, 1) % 2 ? SOCK_NONBLOCK : 0), 0);
	int error = sluice_co_connect(fd, address, sizeof(struct sockaddr_in), LONG);

	return error ? close(fd), (void *)(long)error : writing_big((void *)(long)fd);
}

IO_TEST(accept_and_connect, 1)
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } }, peer = {};
	int listener = socket(AF_INET, SOCK_STREAM, 0);
	socklen_t size = sizeof(address);

	CHECK(!bind(listener, &address, size) && !getsockname(listener, &address, &size));
	for (int i = 0; i < 2; i++)
		CHECK(join(spawn(connecting, &address)) == -ECONNREFUSED);
	CHECK(!listen(listener, 8) && sluice_co_accept(listener, NULL, NULL, MS) == -ETIMEDOUT);
	for (int i = 0; i < 2; i++) {
		sluice_co *client = spawn(connecting, &address);
		int fd = sluice_co_accept(listener, (struct sockaddr *)&peer, &size, LONG);

		CHECK(fd >= 0 && fcntl(fd, F_GETFD) == FD_CLOEXEC);
		CHECK(peer.sin_addr.s_addr == address.sin_addr.s_addr);
		read_big(fd);
		CHECK(!join(client));
	}
	close(listener);
}

static void do_without_io_uring(void)
{
	sluice_chan *chan = new_chan(0, 8);
	pid_t child = CHILD(usleep(2000); put(chan, 5, LONG));
	char byte = 0;

	CHECK(sluice_co_read(0, &byte, 1, LONG) == -ENOSYS);
	CHECK(sluice_co_write(1, &byte, 1, LONG) == -ENOSYS);
	CHECK(sluice_co_accept(0, NULL, NULL, LONG) == -ENOSYS);
	CHECK(sluice_co_connect(0, NULL, 0, LONG) == -ENOSYS);
	CHECK(!join(spawn(sleeping, MS)) && take(chan, LONG) == 5 && succeeds(child));
}

TEST(where_io_uring_is_forbidden_only_io_fails)
{
	if (!forbid(SYS_io_uring_setup, -1, EPERM) && syscall(SYS_io_uring_setup, 0, NULL) < 0 &&
	    errno == EFAULT)
		SKIP(return, "no seccomp");
	EXPECT_EQ(0, sluice_co_run(2, call, do_without_io_uring));
	EXPECT_NE(NULL, strstr(sluice_strerror(-ENOSYS), "io_uring"));
}

TEST(outside_a_coroutine)
{
	char byte;

	EXPECT_EQ(-EPERM, sluice_co_read(0, &byte, 1, 0));
}

TEST_HARNESS_MAIN
