# SPDX-License-Identifier: MIT
PACKAGES_test += spin
