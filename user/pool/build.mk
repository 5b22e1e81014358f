# SPDX-License-Identifier: MIT

# Under mpirun a pool loads libsluice-MPI.so, which programs in the build tree find by this.
$(B)/libexec/%: private LIBS += -Wl,-rpath,'$$ORIGIN'
$(B)/examples/%: private LIBS += -Wl,-rpath,'$$ORIGIN/..'
$(B)/tests/pool/%: private LIBS += -Wl,-rpath,'$$ORIGIN/../..'
