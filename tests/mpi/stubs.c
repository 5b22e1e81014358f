// SPDX-License-Identifier: MIT
/* A program with a serial MPI of its own, as in MUMPS or LAMMPS. Its handles are wide numbers. */
#include <stdio.h>

#define WIDE 0x123456789abcdef

int MPI_Allreduce(const int *send, int *recv, int count, long type, long op, long comm)
{
	*recv = *send + count;
	return type == WIDE && op == WIDE + 1 && comm == WIDE + 2 ? 0 : 1;
}

int main(void)
{
	int sum = 0;

	for (int i = 0; i < 3; i++)
		if (MPI_Allreduce(&sum, &sum, 7, WIDE, WIDE + 1, WIDE + 2))
			return 1;
	printf("stubs: %d\n", sum);
	return 0;
}
