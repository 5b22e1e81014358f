// SPDX-License-Identifier: MIT
/* Adds up eight vectors as a tree of kernel tasks: the whole graph takes one system call. */
#include <err.h>
#include <stdio.h>

#include <sluice.h>

#define VECTORS 8
#define LENGTH (256 * 1024L)
#define VECTOR_SIZE (LENGTH * sizeof(float))

static int check(int ret)
{
	if (ret < 0)
		errx(1, "%s", sluice_strerror(ret));
	return ret;
}

int main(void)
{
	struct sluice_task_result results[VECTORS - 1];
	struct sluice_task tasks[VECTORS - 1];
	uint64_t after[VECTORS - 1][2];
	uint64_t writer[VECTORS]; /* the task that last wrote each vector */
	sluice_queue *queue;
	double sum = 0;
	size_t count = 0;
	float *vectors;
	int buffer;

	check(sluice_queue_open(SLUICE_QUEUE_PRIVATE, &queue));
	check(sluice_alloc(VECTORS * VECTOR_SIZE, (void **)&vectors));
	buffer = check(sluice_queue_add_buffer(queue, vectors, VECTORS * VECTOR_SIZE));
	for (long i = 0; i < VECTORS * LENGTH; i++)
		vectors[i] = 1;

	for (size_t apart = 1; apart < VECTORS; apart *= 2) {
		for (size_t i = 0; i < VECTORS; i += 2 * apart, count++) {
			struct sluice_place left = { buffer, i * VECTOR_SIZE };
			struct sluice_place right = { buffer, (i + apart) * VECTOR_SIZE };

			tasks[count] = (struct sluice_task){
				.kind = SLUICE_TASK_REDUCE,
				.reduce = { left, left, right, LENGTH, SLUICE_F32, SLUICE_SUM },
			};
			if (apart > 1) {
				after[count][0] = writer[i];
				after[count][1] = writer[i + apart];
				tasks[count].after = after[count];
				tasks[count].nr_after = 2;
			}
			writer[i] = SLUICE_IN_BATCH(count);
		}
	}
	if (check(sluice_queue_run(queue, tasks, count, results, SLUICE_FOREVER)))
		errx(1, "a task failed");

	for (size_t i = 0; i < count; i++)
		printf("task %llu ran on CPU %d for %llu ns\n", results[i].id, results[i].cpu,
		       results[i].ended - results[i].started);
	for (long i = 0; i < LENGTH; i++)
		sum += vectors[i];
	printf("sum %.0f, %s\n", sum, sum == VECTORS * LENGTH ? "as expected" : "which is wrong");
	sluice_queue_free(queue);
	sluice_free(vectors);
	return sum != VECTORS * LENGTH;
}
