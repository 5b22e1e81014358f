// SPDX-License-Identifier: MIT
/*
 * empty sluice|io_uring BATCH: prints how many empty tasks a second the kernel's workers run.
 * Either way, one system call submits a batch and waits for it, and every result is checked.
 */
#include <err.h>
#include <liburing.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <sluice.h>

#define MAX_BATCH 4096
#define WARM_UP 50000000
#define DURATION 250000000

static struct sluice_task tasks[MAX_BATCH];
static sluice_queue *queue;
static struct io_uring ring;

static void run_sluice(unsigned int batch)
{
	for (unsigned int i = 0; i < batch; i++)
		tasks[i].kind = SLUICE_TASK_NOP;
	if (sluice_queue_run(queue, tasks, batch, NULL, SLUICE_FOREVER))
		errx(1, "a task failed");
}

static void run_io_uring(unsigned int batch)
{
	struct io_uring_cqe *cqe;
	unsigned int head, seen = 0;

	for (unsigned int i = 0; i < batch; i++) {
		struct io_uring_sqe *sqe = io_uring_get_sqe(&ring);

		io_uring_prep_nop(sqe);
		io_uring_sqe_set_flags(sqe, IOSQE_ASYNC);
	}
	do
		io_uring_submit_and_wait(&ring, batch);
	while (io_uring_cq_ready(&ring) < batch);
	io_uring_for_each_cqe(&ring, head, cqe)
		seen += !cqe->res;
	if (seen != batch)
		errx(1, "a no-op failed");
	io_uring_cq_advance(&ring, batch);
}

static double rate(void (*run)(unsigned int batch), unsigned int batch, int64_t duration)
{
	int64_t start = sluice_now(), count = 0;

	for (; sluice_now() - start < duration; count += batch)
		run(batch);
	return (double)count * 1e9 / (double)(sluice_now() - start);
}

int main(int argc, char **argv)
{
	unsigned int batch = argc == 3 ? strtoul(argv[2], NULL, 10) : 0;
	void (*run)(unsigned int batch) = run_sluice;
	int error;

	if (!batch || batch > MAX_BATCH)
		errx(2, "usage: empty sluice|io_uring BATCH");
	if (strcmp(argv[1], "io_uring") == 0) {
		/* Its fastest documented settings. */
		error = io_uring_queue_init(
			batch, &ring, IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN);
		run = run_io_uring;
	} else {
		error = sluice_queue_open(SLUICE_QUEUE_PRIVATE, &queue);
	}
	if (error)
		errx(1, "%s: %s", argv[1], sluice_strerror(error));
	rate(run, batch, WARM_UP);
	printf("%.0f\n", rate(run, batch, DURATION));
	return 0;
}
