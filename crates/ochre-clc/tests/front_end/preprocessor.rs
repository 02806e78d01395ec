//! Macros, conditions and included files.

use ochre_clc::{Environment, Options};

use crate::{clean, compile_for, environment, failure, run};

/// The tokens that a source becomes, with a space between them.
#[track_caller]
fn expand(source: &str, options: &str) -> String {
    let options = Options::parse(options).unwrap();
    let text = ochre_clc::preprocess(source.as_bytes(), &options, &environment()).unwrap_or_else(|log| panic!("{log}"));
    let text = String::from_utf8(text.text()).unwrap();
    let lines = text.lines().skip(1).filter(|line| !line.starts_with("#line") && !line.is_empty());
    lines.map(str::trim).collect::<Vec<_>>().join(" ")
}

#[test]
fn macros_expand_as_c_says() {
    for (source, expected) in [
        ("#define A A + B\n#define B A\nA B", "A + A A + B"),
        ("#define F(x) x G\n#define G(x) F(x)\nF(1)(2)(3)", "1 2 G ( 3 )"),
        ("#define F(x) [x]\nF F\n(\n(a, b)) F() F(F(1))", "F [ ( a , b ) ] [ ] [ [ 1 ] ]"),
        ("#define ID(x) x\n#define SELF SELF 1\nID(ID(SELF))", "SELF 1"),
        ("#define OPEN F(\n#define F(x) <x>\nOPEN 1)", "< 1 >"),
        ("#define N 4\n#define CAT(a, b) a ## b\n#define X(a, b) CAT(a, b)\nCAT(f, N) X(f, N) CAT(<, <=)", "fN f4 <<="),
        ("#define J(a, b, c) | a ## b ## c\nJ(,,) J(x,,z) J(,y,) J(1 2, 3, 4 5)", "| | xz | y | 1 234 5"),
        ("#define S(x) #x\nS( a  +/**/b ) S(\"q\\n\" '\\'') S()", r#""a + b" "\"q\\n\" '\\''" """#),
        ("#define P(f, ...) p(f, ## __VA_ARGS__)\nP(a) P(a, b, c)", "p ( a ) p ( a , b , c )"),
        ("#define P(f, rest...) f __VA_OPT__(:) rest\nP(a) P(a, b)", "a a : b"),
        ("#define F(x) x\nF(\n#if 0\na\n#else\nb\n#endif\n)", "b"),
        ("#define L __LINE__\n\nL\n#line 40 \"f.cl\"\nL __FILE__ __COUNTER__ __COUNTER__", "3 40 \"f.cl\" 0 1"),
        ("#define LO\\\nNG 1 /* a\nb */ + 2 // c \\\n d\nLONG __LINE__", "1 + 2 5"),
        ("#define A 1\n#pragma push_macro(\"A\")\n#undef A\nA\n#pragma pop_macro(\"A\")\nA", "A 1"),
        ("#define U(n) _Pragma(#n)\n#define N 2\nU(unroll N) for U(unknown) x", "#pragma unroll 2 for x"),
        ("#undef M_PI\nM_PI CHAR_BIT CLK_RGBA cl_khr_fp64 cl_unknown", "M_PI 8 4277 1 cl_unknown"),
    ] {
        assert_eq!(expand(source, ""), expected, "{source}");
    }
}

#[test]
fn conditions_are_evaluated_in_64_bits() {
    for condition in [
        "-1 < 0 && !(-1 < 0u) && 0xffffffff > -1 && (1 << 40) > 0 && -7 / 2 == -3",
        "defined X && defined(X) && !defined Y && Y == 0 && X == 3 && HAS_X",
        "(0 && 1 / 0) == 0 && (1 ? 2 : 1 / 0) == 2 && '0' == 48 && true && ~0 == -1",
        "__has_builtin(__builtin_expect) && !__has_builtin(__builtin_trap) && __has_attribute(aligned)",
        "!__has_include(\"missing.h\") && __OPENCL_C_VERSION__ == CL_VERSION_1_2 && !defined __opencl_c_int64",
    ] {
        let source = format!("#define HAS_X defined(X)\n#if {condition}\nyes\n#else\nno\n#endif");
        assert_eq!(expand(&source, "-DX=3"), "yes", "{condition}");
    }
}

#[test]
fn skipped_groups_may_hold_anything() {
    let source =
        "#if 0\nit's \"/*\" @\n#if (\n#else\n#endif\n/*\n#else\n*/\n#bad\n #  elif 1\nkept\n#elif 1 / 0\n#endif";
    assert_eq!(expand(source, ""), "kept");
}

#[test]
fn options_define_macros_in_order() {
    let options = r#"-D A -DB=2 -D "C=x + y" -D F(x)=#x -D S=\"text\" -D GONE -U GONE -D EMPTY="#;
    assert_eq!(expand("A B C F(q) S GONE EMPTY", options), r#"1 2 x + y "q" "text" GONE"#);
}

#[test]
fn includes_are_found_beside_the_includer_and_in_folders() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().join("my headers");
    std::fs::create_dir_all(root.join("inner")).unwrap();
    std::fs::write(root.join("inner/a.h"), "#include \"b.h\"\n#include <b.h>\n#include \"../inner/b.h\"").unwrap();
    std::fs::write(root.join("inner/b.h"), "#pragma once\nbeside").unwrap();
    std::fs::write(root.join("b.h"), "on_path").unwrap();
    std::fs::write(root.join("bad.h"), "\nint broken(;").unwrap();
    std::fs::write(root.join("self.h"), "#include \"self.h\"").unwrap();
    let options = format!("-I \"{}\"", root.display());
    assert_eq!(expand("#define S(x) #x\n#include S(inner/a.h)\nend", &options), "beside on_path end");
    let log = failure("\n\n#include \"bad.h\"", &options);
    assert!(log.contains("bad.h:2:12") && log.contains("included from <source>:3"), "{log}");
    assert!(failure("#include \"self.h\"", &options).contains("included more than 200 deep"));
}

#[test]
fn embedded_headers_include_one_another() {
    let headers = [("lib/a.h", &b"#include \"b.h\"\n#define A (B + 1)"[..]), ("lib/b.h", b"#define B 6")];
    let source = "#include <lib/a.h>\nkernel void k(global int *out) { *out = A; }";
    assert_eq!(run(compile_for(source, "", &Environment { headers: &headers, ..environment() }).module.unwrap()), [7]);
}

#[test]
fn preprocessed_text_is_not_expanded_again() {
    let source =
        "#undef N\n#undef INT_MAX\nkernel void k(global int *out) { int N = 1, INT_MAX = 2; *out = N + INT_MAX; }";
    let options = Options::parse("-DN=5").unwrap();
    let text = ochre_clc::preprocess(source.as_bytes(), &options, &environment()).unwrap().text();
    let module = clean(text, "-DN=5");
    assert!(module.locations.iter().all(|location| location.line == 3));
    assert_eq!(run(module), [3]);
}
