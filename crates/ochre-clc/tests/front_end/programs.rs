//! Runs `programs/*.cl`, each of which checks the language with `CHECK(condition)`.

use ochre_clc::Options;

use crate::{clean, environment, options_of, run, sources_in};

/// `out[0]` counts the checks that pass, and `out[1]` is the line of the first that fails.
/// `V(x)` hides a value from constant folding.
const MACROS: &str = "
#define CHECK(...) ((__VA_ARGS__) ? out[0]++ : out[1] ? 0 : (out[1] = __LINE__))
#define V(...) ({ volatile __auto_type hidden = (__VA_ARGS__); (void)0, hidden; })
#define SAME(a, ...) CHECK(all((a) == (__VA_ARGS__)))
#define IS(type, ...) CHECK(__builtin_types_compatible_p(type, __typeof__(__VA_ARGS__)))
#line 1
";

#[test]
fn every_check_holds() {
    for path in sources_in("programs") {
        let text = std::fs::read_to_string(&path).unwrap();
        let (source, options) = (format!("{MACROS}{text}"), options_of(&text));
        let written = ["CHECK(", "SAME(", " IS("].iter().map(|name| text.matches(name).count()).sum::<usize>();
        println!("{}", path.display());
        let [passed, failed_line] = run(clean(&source, options));
        assert_eq!(failed_line, 0, "the check at {}:{failed_line} fails", path.display());
        assert_eq!(passed as usize, written, "{}: not every check ran once", path.display());

        // A program binary holds the preprocessed text.
        let parsed = Options::parse(options).unwrap();
        let durable = ochre_clc::preprocess(source.as_bytes(), &parsed, &environment()).unwrap().text();
        assert_eq!(run(clean(durable, options)), [passed, 0], "{}", path.display());
    }
}
