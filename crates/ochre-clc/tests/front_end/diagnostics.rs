//! The build logs of `errors/*.cl`, kept as snapshots beside them. `INSTA_UPDATE=always` rewrites those.

use ochre_clc::Environment;

use crate::{compile, compile_for, environment, failure, options_of, sources_in};

#[test]
fn logs_match_their_snapshots() {
    for path in sources_in("errors") {
        let source = std::fs::read_to_string(&path).unwrap();
        let outcome = compile(&source, options_of(&source));
        assert_eq!(outcome.module.is_none(), outcome.log.contains("error: "), "{}", path.display());
        let name = path.file_stem().unwrap().to_string_lossy();
        let mut settings = insta::Settings::clone_current();
        settings.set_snapshot_path("errors");
        settings.set_prepend_module_to_snapshot(false);
        settings.set_omit_expression(true);
        settings.bind(|| insta::assert_snapshot!(&*name, outcome.log));
    }
}

#[test]
fn warnings_can_be_hidden_or_made_errors() {
    let source = "kernel void k(global char *c) { *c = 300; }";
    assert!(compile(source, "").log.starts_with("warning: 300 becomes 44 as 'char'"));
    assert_eq!(compile(source, "-w -Werror").log, "");
    assert!(failure(source, "-Werror").contains("-Werror makes this warning an error"));
}

#[test]
fn a_flood_of_errors_is_cut_short() {
    let log = failure(format!("void f() {{ {} }}", "1 = 2;\n".repeat(1000)), "");
    assert_eq!(log.matches("error: ").count(), 20);
    assert!(log.ends_with("note: stopped after 20 errors\n"), "{log}");
}

#[test]
fn pipes_and_device_queues_name_the_version_or_the_feature_that_they_lack() {
    let without = Environment { features: &["__opencl_c_generic_address_space"], ..environment() };
    for (source, feature) in [
        ("kernel void k(write_only pipe int p) {}", "__opencl_c_pipes"),
        ("void f(void) { reserve_id_t id; }", "__opencl_c_pipes"),
        ("void f(void) { get_default_queue(); }", "__opencl_c_device_enqueue"),
        ("void f(void) { ^{}; }", "__opencl_c_device_enqueue"),
    ] {
        let log = compile_for(source, "-cl-std=CL3.0", &without).log;
        assert!(log.contains(&format!("({feature}), which this device does not have")), "{log}");
        assert_eq!(log.matches("error: ").count(), 1, "{log}");
        assert!(failure(source, "").contains("needs the option -cl-std=CL2.0"));
    }
}
