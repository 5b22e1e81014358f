// SPDX-License-Identifier: MIT
/* late LIBRARY ARGUMENT...: loads an MPI program late and privately, as Python loads mpi4py. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
	void *library = argc > 1 ? dlopen(argv[1], RTLD_NOW | RTLD_LOCAL) : NULL;
	int (*run)(int argc, char **argv) = library ? dlsym(library, "main") : NULL;

	if (run)
		return run(argc - 1, argv + 1);
	fprintf(stderr, "late: %s\n", dlerror());
	return 1;
}
