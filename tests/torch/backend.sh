#!/bin/bash
# SPDX-License-Identifier: MIT
if ! prefix=$(tools/setup/conda torch); then
	echo "1..0 # SKIP PyTorch is not installed: tools/setup/conda torch 'pytorch-cpu>=2.12' numpy"
	exit 4
fi
exec "$prefix/bin/python" -B -W ignore tests/torch/cases.py "$@"
