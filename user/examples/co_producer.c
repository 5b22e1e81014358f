// SPDX-License-Identifier: MIT
/* A producer and a consumer, as with Julia's Channel(f): the producer's end closes the channel. */
#include <errno.h>
#include <stdio.h>

#include <sluice.h>

static void *squares(sluice_chan *chan, void *unused)
{
	for (int i = 1; i <= 5; i++) {
		int square = i * i;
		int error = sluice_chan_put(chan, &square, sizeof(square), SLUICE_FOREVER);

		if (error)
			return sluice_co_fail(error, "cannot put %d", square);
	}
	return NULL;
}

static void *consumer(void *unused)
{
	sluice_chan *chan;
	ssize_t size;
	int square;
	int error = sluice_co_chan(squares, NULL, 0, sizeof(int), SLUICE_CHAN_LOCAL, &chan, NULL);

	if (error)
		return sluice_co_fail(error, "cannot start the producer");
	sluice_chan_for_each(size, chan, &square, sizeof(square))
		printf("%d\n", square);
	sluice_chan_free(chan);
	return size == -EPIPE ? NULL : sluice_co_fail(size, "the producer stopped short");
}

int main(void)
{
	return sluice_co_run(0, consumer, NULL) != 0;
}
