# SPDX-License-Identifier: MIT

$(B)/obj/tools/bench/allreduce_mpi.%: INCLUDES += -Iuser
