#!/bin/bash
# SPDX-License-Identifier: MIT
# The PyTorch backend on two hosts, of two ranks and of one.
. tests/lib.sh
. tests/hosts/lib.sh

test_a_group_that_spans_hosts() {
	local prefix first second

	cd "$top"
	prefix=$(tools/setup/conda torch) || skip "PyTorch is not installed"
	hosts_possible || skip "needs root, for network namespaces"
	hosts_up 2 1
	first=/proc/$(<"$SLUICE_HOSTS/host1")/ns/net
	second=/proc/$(<"$SLUICE_HOSTS/host2")/ns/net
	GLOO_SOCKET_IFNAME=eth0 "$prefix/bin/python" -B -W ignore tests/torch/cases.py --hosts \
		"$first" "$second" "$first"
}

run_tests
