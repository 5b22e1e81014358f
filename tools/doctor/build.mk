# SPDX-License-Identifier: MIT
$(B)/libexec/sluice-doctor: private PKGS += libbpf
