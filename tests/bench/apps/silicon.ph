Silicon's phonons at the X point. SPDX-License-Identifier: MIT
&inputph
  prefix = 'silicon', outdir = '.', tr2_ph = 1e-14
/
1 0 0
