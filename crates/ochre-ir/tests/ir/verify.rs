//! What the verifier says about faulty functions.

#[test]
fn each_kind_of_fault_is_named() {
    for (lines, expected) in [
        ("x: i32 = add a, 1:i64; return x", "`v2: i32 = add v0, 1:i64`: the operation does not take (i32, i64) to i32"),
        ("x: i32 = fadd a, a; return x", "does not take (i32, i32) to i32"),
        ("x: i32 = zext a; return x", "does not take (i32) to i32"),
        ("x: i32x4 = splat a; y: i32x4 = select true:boolx2, x, x; return a", "does not take (boolx2, i32x4, i32x4)"),
        ("x: i32 = shuffle([2]) a, a; return x", "names a lane past the end"),
        ("x: i32 = add x, a; return x", "v2 is used before its definition"),
        ("branch c, left, end; left:; x: i32 = abs a; jump end; end:; return x", "b1, which does not dominate b2"),
        ("return x; dead:; x: i32 = abs a; return x", "no reachable block defines v2"),
        ("jump end(c); end(x: i32):; return x", "b1 wants (i32), not (bool)"),
        ("branch a, end, end; end:; return a", "a branch wants (bool), not (i32)"),
        ("jump start(a, c)", "no edge may lead to the entry"),
        ("return", "the signature wants (i32), not ()"),
        ("r: void = call(@f) a; return a", "the callee wants (i32, bool), not (i32)"),
        ("r: void = call(@f) a, c; y: i32 = abs a; x: i32 = result(0) r; return x", "follow its call at once"),
    ] {
        let lines = lines.replace("; ", "\n");
        let text = format!("function @f(i32, bool) -> (i32) external {{\nstart(a: i32, c: bool):\n{lines}\n}}");
        let fault = ochre_ir::verify(&ochre_ir::text::parse(&text).unwrap()).unwrap_err();
        assert!(fault.starts_with("in @f: ") && fault.contains(expected), "{fault}");
    }
}

/// The text form cannot say this, but a stored module can.
#[test]
fn only_instructions_have_arguments() {
    let text = "function @f(i32) -> (i32) external {\nstart(a: i32):\nx: i32 = add a, 1:i32\nreturn x\n}";
    for (operand, expected) in [(0, "the parameter v0 of b0 has arguments"), (1, "a constant has arguments")] {
        let mut module = ochre_ir::text::parse(text).unwrap();
        let function = module.functions.values_mut().next().unwrap();
        let sum = function[ochre_ir::Function::ENTRY].body[0];
        let leaf = function[sum].args[operand];
        function[leaf].args.push(leaf);
        let fault = ochre_ir::verify(&module).unwrap_err();
        assert!(fault.contains(expected), "{fault}");
    }
}
