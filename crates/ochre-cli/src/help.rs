//! The examples that end each `--help`.

pub const OCHRE: &str = "\
Examples:
  ochre run ./program         run any OpenCL program on Ochre, with nothing registered
  sudo ochre install          let every program find Ochre, beside the other drivers
  ochre doctor                find out why a program does not see Ochre or the GPU
  ochre run --help            more about one command";

pub const INFO: &str = "\
Examples:
  ochre info
  OCHRE_DEVICES=cpu ochre info";

pub const COMPILE: &str = "\
Examples:
  ochre compile blur.cl
  ochre compile blur.cl -Wportability
  ochre compile blur.cl --explain
  ochre compile blur.cl --emit asm --local-size 16,16 -DRADIUS=2";

pub const RUN: &str = "\
Examples:
  ochre run ./program input.dat
  ochre run --quiet python script.py
  mpirun -n 4 ochre run ./solver";

pub const CHECK: &str = "\
Kinds:
  in kernels   bounds, alignment, readonly, writeonly, races, barriers, uninitialized, division
  on the host  api, handles, mapped, order, leaks
  not in all   nan

Examples:
  ochre check ./simulate input.dat
  ochre check --kinds bounds python train.py
  ochre check --kinds all,nan --stop python train.py
  ochre check --kinds all,-leaks --json faults.json ./tests";

pub const PROFILE: &str = "\
Examples:
  ochre profile ./program input.dat
  ochre profile --html report.html python script.py
  ochre profile --explain --trace trace.json ./program";

pub const INSTALL: &str = "\
Examples:
  sudo ochre install
  ochre install --user
  ochre install --vendors \"$CONDA_PREFIX/etc/OpenCL/vendors\"";

pub const UNINSTALL: &str = "\
Examples:
  sudo ochre uninstall
  ochre uninstall --user";

pub const DOCTOR: &str = "\
Run it in the shell, job or container that starts the program. The exit status is 1 if it finds a problem.

Examples:
  ochre doctor
  srun --gpus=1 ochre doctor";

pub const COMPLETIONS: &str = "\
Examples:
  source <(ochre completions bash)      in ~/.bashrc
  source <(ochre completions zsh)       in ~/.zshrc, after compinit
  ochre completions fish | source       in ~/.config/fish/config.fish";
