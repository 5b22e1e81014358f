# SPDX-License-Identifier: MIT
"""Builds the Python package, with the parts of libsluice that it uses compiled in."""

import platform
import re
from pathlib import Path

from setuptools import Extension, find_packages, setup

FOLDERS = ["python/ext", "os", "chan", "coll", "queue"]
HEADERS = [*Path("user").rglob("*.h"), *Path("kmod").rglob("*.h")]


def sources() -> list[str]:
    """As without liburing: a folder's no_uring.c takes the place of the files that need it."""
    paths = [path for folder in FOLDERS for path in Path("user", folder).rglob("*.c")]
    return sorted(str(path) for path in paths if b"<liburing.h>" not in path.read_bytes())


def version() -> str:
    header = Path("user/include/sluice/base.h").read_text(encoding="utf-8")
    return re.findall(r'#define SLUICE_VERSION "(.*)"', header)[0]


extension = Extension(
    "sluice._sluice",
    sources(),
    depends=[str(path) for path in HEADERS],
    include_dirs=["user/include", "user", "kmod"],
    define_macros=[("_GNU_SOURCE", "1")],
    extra_compile_args=[
        "-std=gnu11",
        "-fvisibility=hidden",
        "-ffunction-sections",
        "-fdata-sections",
        *(["-mcx16"] if platform.machine() == "x86_64" else []),
    ],
    # -Bsymbolic keeps this copy apart from a libsluice.so in the same process.
    extra_link_args=["-pthread", "-Wl,-Bsymbolic,--gc-sections,-z,nodelete",
                     "-Wl,--version-script=user/python/ext/exports.map"],
    libraries=["m"],
    py_limited_api=True,
)

setup(
    version=version(),
    package_dir={"": "user/python"},
    packages=find_packages("user/python"),
    package_data={"sluice": ["py.typed", "*.pyi"]},
    license_files=["LICENSES/MIT"],
    ext_modules=[extension],
    options={"bdist_wheel": {"py_limited_api": "cp311"}, "build": {"build_base": "build/setup"}},
)
