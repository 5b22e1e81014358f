#!/bin/bash
# SPDX-License-Identifier: MIT
. tests/lib.sh

# From a source archive, which has less than a checkout or a clone.
test_a_wheel_works_away_from_the_checkout() {
	local pip=(/usr/bin/python3 -m pip --quiet --no-cache-dir --disable-pip-version-check)

	unset PYTHONPATH
	mkdir -p tree/docs
	cp -r "$top"/{pyproject.toml,setup.py,MANIFEST.in,LICENSES,user,kmod} tree
	cp "$top/docs/python.md" tree/docs
	(cd tree && /usr/bin/python3 -c 'from setuptools import build_meta; build_meta.build_sdist("..")')
	rm -r tree
	CFLAGS='-O0 -g0' "${pip[@]}" wheel --no-index --no-build-isolation sluice-*.tar.gz
	"${pip[@]}" install --no-index --target site sluice-*-cp311-abi3-linux_*.whl
	[[ -e site/sluice/py.typed ]] || fail 'the package is not marked as typed'
	exits 0 readelf --dynamic site/sluice/_sluice.abi3.so
	[[ $out != *liburing* && $out != *libsluice* ]] || fail "it needs more than libc: $out"
	PYTHONPATH=site LD_BIND_NOW=1 exits 0 /usr/bin/python3 -c '
import sluice
with sluice.ProcessPoolExecutor(2, sluice.get_context("spawn")) as pool:
    print(sluice.__version__, *pool.map(abs, [-1, -2]))'
	equal "sluice $out" "$("$build/sluice" --version) 1 2"
}

run_tests
