#!/bin/bash
# SPDX-License-Identifier: MIT
# Old user space: conda-forge's builds of what RHEL 8 has. The programs run on its glibc, and on
# this machine's kernel with all that is newer than 4.18 refused.
# shellcheck source=tests/lib.sh
. tests/lib.sh
# shellcheck source=tests/mpi/launch.sh
. tests/mpi/launch.sh

old=$build/rhel8 old_kernel=$build/tests/install/old_kernel
programs=(chan/{chan,select,death,hold,memory,broadcast,call,restart,name}_test
	co/{order,life,chan}_test coll/{loops,group,calls,errors,started,messages}_test
	pool/{call,life}_test)

# Sets $prefix and $cc, and $on_old_glibc to the linker's flags for that.
need_rhel8() {
	local lib

	command -v micromamba >/dev/null || skip 'there is no micromamba'
	prefix=$("$top/tools/setup/conda" rhel8 sysroot_linux-64=2.28 gcc_impl_linux-64=8.5 \
		json-c=0.13.1 libunistring=0.9.9 make=4.2.1 python=3.11 setuptools wheel)
	cc=$prefix/bin/x86_64-conda-linux-gnu-gcc lib=$prefix/x86_64-conda-linux-gnu/sysroot/lib64
	on_old_glibc=-Wl,--dynamic-linker=$lib/ld-linux-x86-64.so.2,--disable-new-dtags
	on_old_glibc+=,-rpath=$lib:$prefix/lib
}

# The drop-in must get the glibc of the MPI program that loads it.
make_old() {
	need_rhel8
	MAKEFLAGS='' WERROR='' PKG_CONFIG_LIBDIR=$prefix/lib/pkgconfig "$prefix/bin/make" -s \
		-C "$top" B="${old#"$top"/}" CC="$cc" STATIC= URING= \
		CPPFLAGS="-isystem $prefix/include \$(if \$(filter tests/%,\$<),-Dmallinfo2=mallinfo)" \
		LDFLAGS="-L$prefix/lib \$(if \$(filter %.so,\$@),,\$(OLD_GLIBC))" \
		OLD_GLIBC="$on_old_glibc" "$@"
}

test_make_user() {
	exits 0 make_old user
	[[ $err != *implicit* ]] || fail "$err"
	matches "$out" "Left out coroutines' I/O"
	equal "$(echo a | "$old_kernel" "$old/sluice" map -- echo got)" 'got a'
	exits 1 "$old_kernel" "$old/sluice" map --shell -- 'kill $$' ::: a
	matches "$err" 'killed by SIGTERM'
	exits 1 "$old_kernel" "$old/sluice" task ls
	matches "$err" module
}

test_the_library() {
	local targets=("${programs[@]/#/${old#"$top"/}/tests/}")

	make_old user "${targets[@]}"
	cd "$top"
	B=${old#"$top"/} "$old_kernel" tests/run --host "${programs[@]}" chan/command.sh map/map.sh \
		map/output.sh | grep -E 'not ok|\.[ch]:|passed, '
	((!PIPESTATUS[0]))
}

test_the_drop_in() {
	make_old user
	SLUICE_MPI_STATS=1 exits 0 launch openmpi 2 "$old_kernel" "$old/sluice" mpi -- \
		"$build/tests/mpi/client" results
	matches "$err" 'MPI_Allreduce: took'
}

test_the_wheel() {
	need_rhel8
	mkdir docs
	cp -r "$top"/{pyproject.toml,setup.py,MANIFEST.in,LICENSES,user,kmod} .
	cp "$top/docs/python.md" docs
	CC=$cc LDSHARED="$cc -shared" CFLAGS=-Werror=implicit "$prefix/bin/python" -m pip --quiet \
		install --no-cache-dir --no-index --no-build-isolation --target site .
	equal "$(objdump -T site/sluice/*.so | grep -E 'GLIBC_2\.(29|[3-9][0-9])')" ''
	PYTHONPATH=site LD_BIND_NOW=1 exits 0 "$old_kernel" "$prefix/bin/python" -c '
import os, sluice
with sluice.ProcessPoolExecutor(2) as pool:
    print(pool.submit(os.abort).exception() is not None, *pool.map(abs, [-1, -2]))'
	equal "$out" 'True 1 2'
}

# Neither Debian nor conda-forge has that release, so this hides what later ones added.
test_liburing_2_1() {
	local flag

	{
		echo '#include_next <liburing.h>'
		for flag in SUBMIT_ALL COOP_TASKRUN TASKRUN_FLAG; do
			echo "#undef IORING_SETUP_$flag"
		done
	} >liburing.h
	cc -D_GNU_SOURCE -I. -I"$top"/{user/include,user,kmod} -c "$top"/user/co/{uring,io}.c
	cc -o io_test "$build/obj/tests/co/io_test.o" uring.o io.o "$build/libsluice.a" -luring -lm
	./io_test
}

test_an_older_liburing_is_left_out() {
	mkdir older
	echo '#define IORING_FEAT_FAST_POLL 32' >older/liburing.h
	equal "$("$top/tools/setup/missing" liburing.h -- cc -Iolder)" liburing.h
	equal "$("$top/tools/setup/missing" liburing.h -- cc)" ''
}

test_linux_5_10_says_what_it_lacks() {
	exits 0 "$top/tools/vm" --kernel 5.10 -- bash -c '
		sluice doctor
		sluice trace -- true
		sluice chan create jobs && sluice chan put jobs one && sluice chan take -n 1 jobs' \
		</dev/null
	matches "$out" 'module +no .*BPF +no .*Linux 5\.18.*one$'
	matches "$err" 'needs Linux 5\.18'
}

run_tests
