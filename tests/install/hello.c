// SPDX-License-Identifier: MIT
/* A user's first program, in what C and C++ have in common. */
#include <stdio.h>

#include <sluice.h>

int main(void)
{
	sluice_chan *chan;
	char text[8];

	if (sluice_chan_create(NULL, 1, sizeof(text), 0, &chan) ||
	    sluice_chan_put(chan, "hello", 6, 0) || sluice_chan_take(chan, text, 6, 0) != 6)
		return 1;
	puts(text);
	return 0;
}
