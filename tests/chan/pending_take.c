// SPDX-License-Identifier: MIT
/* pending_take DEVICE: leave a read pending in io_uring as the only hold on it, say so, and sleep. */
#include <fcntl.h>
#include <liburing.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	int fd = open(argv[1], O_RDONLY);
	struct io_uring uring;
	char buffer[64];

	if (fd < 0 || io_uring_queue_init(1, &uring, 0))
		return 1;
	io_uring_prep_read(io_uring_get_sqe(&uring), fd, buffer, sizeof(buffer), -1);
	if (io_uring_submit(&uring) != 1 || close(fd))
		return 1;
	puts("pending");
	fflush(stdout);
	return pause();
}
