# SPDX-License-Identifier: MIT
FUZZ_task_record := $(call sources,user/queue user/os)
FUZZ_task_file := $(addprefix tools/task/,file.c graph.c cpus.c) tools/common/text.c tools/common/command.c
