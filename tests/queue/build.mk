# SPDX-License-Identifier: MIT
FUZZ_task_bytes := $(call sources,user/queue user/os)
