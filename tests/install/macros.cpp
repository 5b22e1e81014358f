// SPDX-License-Identifier: MIT
/* Uses each of the header's macros that takes arguments, from C++. */
#include <cassert>
#include <cerrno>

#include <sluice.h>

static void *fails(void *)
{
	return sluice_co_fail(-EIO, "%s", "on purpose");
}

static size_t size_of(const sluice_args *args)
{
	return args->size;
}

int main()
{
	sluice_chan *chan;
	int taken = 0;
	ssize_t size;
	char byte;

	static_assert(SLUICE_CHAN_MODE(0600) && SLUICE_IN_BATCH(0), "these are constants");
	assert(size_of(SLUICE_BYTES(&taken, sizeof(taken))) == sizeof(taken));
	assert(size_of(SLUICE_BYTES("text", taken)) == 0);
	assert(sluice_co_run(1, fails, nullptr) == -EIO);

	assert(!sluice_chan_create(nullptr, 1, 1, SLUICE_CHAN_LOCAL, &chan));
	assert(!sluice_chan_put(chan, "x", 1, 0) && !sluice_chan_close(chan, nullptr));
	sluice_chan_for_each(size, chan, &byte, 1)
		taken++;
	assert(taken == 1 && size == -EPIPE);
	sluice_chan_free(chan);
}
