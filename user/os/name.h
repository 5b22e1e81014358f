/* SPDX-License-Identifier: MIT */
/* Named channels: a device of the module, or a file with the same ring in it. */
#ifndef SLUICE_OS_NAME_H
#define SLUICE_OS_NAME_H

#include "link.h"

/* Each gives -ENOSTR if the name is taken by a file that is no channel. */

int sluice_name_create(struct sluice_link *link, const char *name, const struct sluice_shape *shape,
		       unsigned int mode);
/* For a device, @access is O_RDONLY or O_WRONLY; or O_RDWR, for as much as its mode allows. */
int sluice_name_open(struct sluice_link *link, const char *name, int access);

#endif
