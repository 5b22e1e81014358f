# SPDX-License-Identifier: MIT

PACKAGES_bench-map := parallel
