# SPDX-License-Identifier: MIT

PACKAGES_test += python3-dev python3-numpy python3-pip python3-setuptools python3-wheel \
	libpython3.11-testsuite
tests: python
