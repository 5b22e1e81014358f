/* SPDX-License-Identifier: MIT */
#ifndef SLUICE_TOOLS_HUGE_PAGE_H
#define SLUICE_TOOLS_HUGE_PAGE_H

/* The size of a transparent huge page, where small pages are 4 KiB. */
#define HUGE_PAGE (2UL << 20)

#endif
