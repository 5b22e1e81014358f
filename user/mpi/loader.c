// SPDX-License-Identifier: MIT
#include "loader.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "report.h"
#include "shared/eventcount.h"

struct caller *loader_callers;

/* A search for the loaded object that holds @address or, if that is 0, for the one at @index. */
struct search {
	mpi_word address;
	unsigned int index;
	mpi_word start, end;
	char path[PATH_MAX];
};

static int match_object(struct dl_phdr_info *object, size_t size, void *context)
{
	struct search *search = context;

	search->start = UINTPTR_MAX;
	search->end = 0;
	for (int i = 0; i < object->dlpi_phnum; i++) {
		const Elf64_Phdr *segment = &object->dlpi_phdr[i];
		mpi_word start = object->dlpi_addr + segment->p_vaddr;

		if (segment->p_type != PT_LOAD)
			continue;
		search->start = MIN(search->start, start);
		search->end = MAX(search->end, start + segment->p_memsz);
	}
	if (search->address ? search->address < search->start || search->address >= search->end :
			      search->index-- > 0)
		return 0;
	snprintf(search->path, sizeof(search->path), "%s", object->dlpi_name);
	return 1;
}

/* The object stays loaded until dlclose(). NULL if there is none. */
static void *open_object(struct search *search)
{
	if (!dl_iterate_phdr(match_object, search))
		return NULL;
	return dlopen(*search->path ? search->path : NULL, RTLD_LAZY | RTLD_NOLOAD) ?:
		       dlopen(NULL, RTLD_LAZY);
}

static void *library_of(const void *address)
{
	return address ? open_object(&(struct search){ .address = (mpi_word)address }) : NULL;
}

/* @library's definition, unless that is this drop-in's or another copy's. */
static void *defined_in(void *library, const char *name)
{
	void *function = library ? dlsym(library, name) : NULL;
	void *owner = library_of(function), *table = owner ? dlsym(owner, "sluice_mpi_open") : NULL;

	return table && library_of(table) == owner ? NULL : function;
}

/* In the order of the dynamic loader: the global scope, then the caller's own dependencies. */
static void *look_up(const struct caller *caller, const char *name)
{
	return dlsym(RTLD_NEXT, name) ?: defined_in(caller->library, name);
}

/* The caller may rely on a library that was loaded along with it, or have made a tail call. */
static void *look_up_anywhere(const char *name)
{
	void *function = NULL, *library;

	for (unsigned int i = 0; !function; i++) {
		library = open_object(&(struct search){ .index = i });
		if (!library)
			break;
		function = defined_in(library, name);
		dlclose(library);
	}
	return function;
}

static mpi_word fortran_constant(void *library, const char *name)
{
	return (mpi_word)(dlsym(RTLD_DEFAULT, name)    ?:
				  dlsym(library, name) ?:
							 look_up_anywhere(name));
}

struct caller *loader_add_caller(const void *address)
{
	static struct caller anonymous;
	struct search search = { .address = (mpi_word)address };
	struct caller *caller = calloc(1, sizeof(*caller));

	if (!caller)
		return &anonymous;
	caller->library = open_object(&search);
	/* Code that was made at run time is in no object. */
	caller->start = caller->library ? search.start : search.address;
	caller->size = caller->library ? search.end - search.start : 1;
	caller->next = sluice_load(&loader_callers);
	while (!__atomic_compare_exchange_n(&loader_callers, &caller->next, caller, false,
					    __ATOMIC_RELEASE, __ATOMIC_RELAXED))
		;
	return caller;
}

static void report_unknown(const void *function)
{
	static bool said;
	Dl_info info;

	if (!__atomic_exchange_n(&said, true, __ATOMIC_RELAXED) && launcher_rank() == 0 &&
	    dladdr(function, &info))
		report("%s is not an MPI that sluice knows, so its calls run without sluice",
		       info.dli_fname);
}

/* @function may be a profiler's, or a Fortran binding. The MPI is what has the PMPI_ names. */
static bool bind_mpi_behind(const struct caller *caller, void *function, const char *name)
{
	void *owner = library_of(function);
	void *mpi_function = dlsym(owner, "PMPI_Comm_rank");

	if (!mpi_function && function == dlsym(RTLD_NEXT, name) && *name == 'M')
		mpi_function = look_up(caller, "PMPI_Comm_rank");
	return mpi_function && abi_bind(library_of(mpi_function));
}

void loader_resolve(struct caller *caller, enum entry entry, enum form form)
{
	const char *name = signatures[entry].names[form];
	struct target *target = &caller->targets[entry][form];
	void *function = look_up(caller, name) ?: look_up_anywhere(name);

	/* As the dynamic loader would for an undefined symbol. */
	if (!function) {
		report("the program calls %s, but has loaded no MPI that defines it", name);
		_exit(127);
	}
	target->known = bind_mpi_behind(caller, function, name);
	if (!target->known)
		report_unknown(function);
	if (target->known && form >= FORM_FORTRAN && mpi.abi == ABI_OPEN_MPI) {
		caller->fortran_in_place = fortran_constant(caller->library,
							    "mpi_fortran_in_place_");
		caller->fortran_bottom = fortran_constant(caller->library, "mpi_fortran_bottom_");
	}
	dlerror(); /* the program must not see the errors of these searches */
	sluice_store(&target->function, function); /* pairs with loader_target() */
}

static void *open_any(const char *const *names, int flags)
{
	void *library = NULL;

	while (*names && !library)
		library = dlopen(*names++, RTLD_LAZY | flags);
	return library;
}

bool loader_load(const char *family)
{
	static const char *const open_mpi[] = { "libmpi.so.40", NULL };
	static const char *const mpich[] = { "libmpi.so.12", "libmpich.so.12", "libmpi_gnu.so.12",
					     "libmpi_cray.so.12", NULL };
	const char *const *names = strcmp(family, "openmpi") ? mpich : open_mpi;
	void *library = open_any(names, RTLD_GLOBAL | RTLD_NOLOAD) ?: open_any(names, RTLD_GLOBAL);

	return library && abi_bind(library);
}

static int match_gpu_driver(struct dl_phdr_info *object, size_t size, void *unused)
{
	return strstr(object->dlpi_name, "/libcuda.so") ||
	       strstr(object->dlpi_name, "/libhsa-runtime64.so") ||
	       strstr(object->dlpi_name, "/libze_intel_gpu.so");
}

static int count_loads(struct dl_phdr_info *object, size_t size, void *loads)
{
	*(unsigned long long *)loads = object->dlpi_adds;
	return 1;
}

bool loader_has_gpu(void)
{
	static unsigned long long searched; /* the count of loads when last there was none */
	unsigned long long loads = 0;

	dl_iterate_phdr(count_loads, &loads);
	if (loads != sluice_load(&searched) && dl_iterate_phdr(match_gpu_driver, NULL))
		return true;
	sluice_store(&searched, loads);
	return false;
}
