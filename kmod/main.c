// SPDX-License-Identifier: GPL-2.0-only
#include <linux/module.h>

#include "chan/chan.h"
#include "queue/queue.h"
#include "sluice.h"

static int __init sluice_init(void)
{
	int err;

	err = sluice_chan_init();
	if (err)
		return err;
	err = sluice_queue_init();
	if (err)
		goto exit_chan;
	/* Last, since users can come as soon as it exists. */
	err = sluice_control_init();
	if (err)
		goto exit_queue;
	return 0;

exit_queue:
	sluice_queue_exit();
exit_chan:
	sluice_chan_exit();
	return err;
}

static void __exit sluice_exit(void)
{
	sluice_control_exit();
	sluice_queue_exit();
	sluice_chan_exit();
}

module_init(sluice_init);
module_exit(sluice_exit);
MODULE_DESCRIPTION("Channels and per-CPU task queues between processes");
MODULE_LICENSE("GPL");
