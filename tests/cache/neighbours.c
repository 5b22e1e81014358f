// SPDX-License-Identifier: MIT
/* Two threads take turns to write neighbouring words. Prints the address of their line. */
#include <pthread.h>
#include <stdio.h>

static volatile long words[8] __attribute__((aligned(64)));
static pthread_barrier_t turn;

static void *count(void *word)
{
	for (int i = 0; i < 50; i++) {
		++*(volatile long *)word;
		pthread_barrier_wait(&turn);
	}
	return NULL;
}

int main(void)
{
	pthread_t other;

	printf("%p\n", words);
	pthread_barrier_init(&turn, NULL, 2);
	pthread_create(&other, NULL, count, (void *)&words[1]);
	count((void *)&words[0]);
	return pthread_join(other, NULL);
}
