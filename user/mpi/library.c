// SPDX-License-Identifier: MIT
/*
 * The MPICH family shares one ABI under several library names, and Python loads its MPI late and
 * privately. So that build is linked to none of them: its calls are bound lazily, once the one that
 * the program uses has been made global.
 */
#include <dlfcn.h>
#include <mpi.h>
#include <stddef.h>

#include "library.h"

static const char *const open_mpi[] = { "libmpi.so.40", NULL };
static const char *const mpich[] = { "libmpi.so.12", "libmpich.so.12", "libmpi_gnu.so.12",
				     "libmpi_cray.so.12", NULL };
static const char *const gpu_drivers[] = { "libcuda.so.1", "libhsa-runtime64.so.1",
					   "libze_intel_gpu.so.1", NULL };

#ifdef OPEN_MPI
#define OWN_FAMILY open_mpi
#define OTHER_FAMILY mpich
#else
#define OWN_FAMILY mpich
#define OTHER_FAMILY open_mpi
#endif

static bool open_any(const char *const *names, int flags)
{
	while (*names && !dlopen(*names, RTLD_LAZY | flags))
		names++;
	return *names;
}

bool library_bind(void)
{
	return dlsym(RTLD_DEFAULT, "PMPI_Init") ||
	       open_any(OWN_FAMILY, RTLD_GLOBAL | RTLD_NOLOAD) || open_any(OWN_FAMILY, RTLD_GLOBAL);
}

bool library_is_foreign(void)
{
	return open_any(OTHER_FAMILY, RTLD_NOLOAD);
}

bool library_has_gpu(void)
{
	return open_any(gpu_drivers, RTLD_NOLOAD);
}
