# SPDX-License-Identifier: MIT

# It measures this machine as the benchmark does, and both need to know the types' sizes.
$(B)/libexec/sluice-model: $(call objects,$(patsubst %,tools/bench/allreduce_%.c,local data timing))
