// SPDX-License-Identifier: MIT
/* The values are those of Open MPI 3 to 5, of the MPICH ABI, and of MPI 5.0's annex A. */
#include <sluice.h>

#include "abi.h"

#include <dlfcn.h>
#include <fnmatch.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>

#include "os/util.h"
#include "shared/eventcount.h"
#include "types.h"

struct mpi mpi;

static const struct mpi constants[NR_ABIS] = {
	[ABI_OPEN_MPI] = { .handle_mask = UINT64_MAX,
			   .in_place = (void *)1,
			   .any_source = -1,
			   .comm_type_shared = 0,
			   .thread_funneled = 1,
			   .order_c = 0,
			   .err_arg = 13,
			   .err_other = 16 },
	[ABI_MPICH] = { .handle_mask = UINT32_MAX,
			.in_place = (void *)-1,
			.status_ignore = (void *)1,
			.any_source = -2,
			.comm_type_shared = 1,
			.thread_funneled = 1,
			.order_c = 56,
			.err_arg = 12,
			.err_other = 15 },
	[ABI_STANDARD] = { .handle_mask = UINT64_MAX,
			   .in_place = (void *)1,
			   .any_source = -1,
			   .comm_type_shared = 221,
			   .thread_funneled = 1024,
			   .order_c = 12,
			   .err_arg = 13,
			   .err_other = 16 },
};

static const struct {
	mpi_handle *field;
	struct predefined value;
} handles[] = {
	{ &mpi.comm_world, { "comm_world", 0x44000000, 0x101 } },
	{ &mpi.comm_null, { "comm_null", 0x04000000, 0x100 } },
	{ &mpi.info_null, { "info_null", 0x1c000000, 0x130 } },
	{ &mpi.errors_return, { "errors_return", 0x54000001, 0x143 } },
	{ &mpi.type_null, { "datatype_null", 0x0c000000, 0x200 } },
	{ &mpi.type_byte, { "byte", 0x4c00010d, 0x247 } },
	{ &mpi.type_int, { "int", 0x4c000405, 0x209 } },
	{ &mpi.type_integer, { "integer", 0x4c00041b, 0x219 } },
	{ &mpi.op_max, { "op_max", 0x58000001, 0x23 } },
};

static const char *soname_of(void *library)
{
	struct link_map *map;
	mpi_word strings = 0, offset = 0;

	if (dlinfo(library, RTLD_DI_LINKMAP, &map))
		return "";
	for (const Elf64_Dyn *entry = map->l_ld; entry->d_tag != DT_NULL; entry++) {
		if (entry->d_tag == DT_STRTAB)
			strings = entry->d_un.d_ptr;
		if (entry->d_tag == DT_SONAME)
			offset = entry->d_un.d_val;
	}
	/* The loader relocates this address in place on some machines only. */
	return (const char *)(strings < map->l_addr ? strings + map->l_addr : strings) + offset;
}

/* The soname's number is the ABI's. Vendors vary the rest, as in libmpi_cray.so.12. */
static enum abi identify(void *library)
{
	const char *soname = soname_of(library);

	if (!fnmatch("libmpi_abi.so.1", soname, 0))
		return ABI_STANDARD;
	/* Open MPI 1.10 was libmpi.so.12 too. */
	if (dlsym(library, "ompi_mpi_comm_world"))
		return fnmatch("libmpi*.so.40", soname, 0) ? NR_ABIS : ABI_OPEN_MPI;
	return fnmatch("libmpi*.so.12", soname, 0) ? NR_ABIS : ABI_MPICH;
}

mpi_handle abi_handle(const struct predefined *predefined)
{
	char symbol[64];

	if (!predefined->open_mpi)
		return 0;
	if (mpi.abi != ABI_OPEN_MPI)
		return mpi.abi == ABI_MPICH ? predefined->mpich : predefined->standard;
	snprintf(symbol, sizeof(symbol), "ompi_mpi_%s", predefined->open_mpi);
	/* An executable has its own copy of each that it names, which the library then uses. */
	return (mpi_handle)(dlsym(RTLD_DEFAULT, symbol) ?: dlsym(mpi.library, symbol));
}

static void fill_in(void *library, enum abi abi)
{
	mpi = constants[abi];
	mpi.abi = abi;
	mpi.library = library;
	for (size_t i = 0; i < ARRAY_SIZE(handles); i++)
		*handles[i].field = abi_handle(&handles[i].value);
#define LOOK_UP(name, result, parameters) mpi.name = dlsym(library, "PMPI_" #name);
	MPI_FUNCTIONS(LOOK_UP)
	types_init();
}

bool abi_bind(void *library)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	enum abi abi = identify(library);
	bool bound;

	pthread_mutex_lock(&lock);
	if (!mpi.library && abi != NR_ABIS)
		fill_in(library, abi);
	bound = mpi.library == library;
	pthread_mutex_unlock(&lock);
	return bound;
}

bool abi_has_world(void)
{
	int begun = 0, ended = 0;

	mpi.Initialized(&begun);
	mpi.Finalized(&ended);
	return begun && !ended;
}

bool abi_fortran_is_int(void)
{
	static int64_t size;

	if (unlikely(!sluice_load(&size))) {
		int64_t found = 0;

		mpi.Type_size_x(mpi.type_integer, &found);
		sluice_store(&size, found);
	}
	return sluice_load(&size) == sizeof(int);
}

int abi_copy_nothing(mpi_handle object, int key, void *state, void *in, void *out, int *flag)
{
	*flag = 0;
	return MPI_SUCCESS;
}
