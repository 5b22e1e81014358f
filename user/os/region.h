/* SPDX-License-Identifier: MIT */
/* Memory to share. Its size is sealed, so no peer can make an access fault. */
#ifndef SLUICE_OS_REGION_H
#define SLUICE_OS_REGION_H

#include <stdint.h>
#include <sys/types.h>

int sluice_region_create(const char *label, size_t size); /* returns a descriptor */
ssize_t sluice_region_size(int fd);			  /* -EINVAL unless @fd is a region */
void *sluice_region_map(int fd, size_t size);		  /* NULL and errno on failure */

/* 0, or -EFBIG if making a file this large would bring SIGXFSZ. */
int sluice_file_size_allowed(uint64_t size);

#endif
