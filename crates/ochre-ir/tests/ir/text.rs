//! The text form, both ways.

#[test]
fn every_kind_of_item_is_printed_as_it_was_read() {
    let text = include_str!("every_item.ir");
    assert_eq!(crate::verified(text).to_string(), text);
}

#[test]
fn faults_in_the_text_name_their_line() {
    for (line, expected) in [
        ("x: i32 = add 1:i32, 2", "line 3: expected a value, or a constant with its type, found `2`"),
        ("x: i8 = add 256:i8, 1:i8", "line 3: `256` is no value of i8"),
        ("x: i33 = ballot", "line 3: expected a type, found `i33`"),
        ("x: i32 = load(align 3) y", "line 3: expected a power of two, found `3`"),
        ("x: void = call(@g)", "line 3: no function is @g"),
        ("x: i32 = abs y", "line 5: @f uses y and never defines it"),
    ] {
        let text = format!("function @f() -> () external {{\nstart:\n{line}\nreturn\n}}");
        assert_eq!(ochre_ir::text::parse(&text).unwrap_err(), expected);
    }
}
