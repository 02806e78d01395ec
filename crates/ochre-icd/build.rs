//! Links `libochre.so` so that it is a good guest.

fn main() {
    let flags = [
        // Ochre's threads and fork handlers outlive a `dlclose`.
        "-z,nodelete",
        // Calls to Ochre's own exports never reach the loader's functions of the same names.
        "-Bsymbolic",
        // LLVM's static destructors never run: see `src/process.rs`.
        "--wrap=__cxa_atexit",
        // The disk cache and program binaries tell one build from another by this.
        "--build-id",
    ];
    for flag in flags {
        println!("cargo::rustc-cdylib-link-arg=-Wl,{flag}");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
