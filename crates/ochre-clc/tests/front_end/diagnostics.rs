//! The build logs of `errors/*.cl`, kept as snapshots beside them. `INSTA_UPDATE=always` rewrites those.

use crate::{compile, failure, options_of, sources_in};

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
