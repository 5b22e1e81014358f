# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2034
# Sets $go to $GO, or else to the Go of `tools/setup/conda go go-nocgo`, or else to the one on PATH.
find_go() {
	go=${GO:-$(tools/setup/conda go || true)/bin/go}
	[[ ${GO-} || $go != /bin/go ]] || go=go
	go_version=$("$go" env GOVERSION)
	go_version="Go ${go_version#go}"
}
