// SPDX-License-Identifier: MIT
/* timing_bpf CMD...: for as long as CMD runs, the kernel times each eBPF program. */
#include <bpf/bpf.h>
#include <err.h>
#include <fcntl.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	int fd = bpf_enable_stats(BPF_STATS_RUN_TIME);

	if (fd < 0 || fcntl(fd, F_SETFD, 0))
		err(1, "cannot time eBPF programs");
	execvp(argv[1], argv + 1);
	err(1, "%s", argv[1]);
}
