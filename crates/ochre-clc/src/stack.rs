//! Lets the recursive stages follow deeply nested programs on any thread.

/// How deeply expressions, statements, declarators and macro arguments may nest. `else if` counts as a level.
pub const NESTING_LIMIT: u32 = 20_000;

/// How high an expression's tree may be. Each operator of a chain such as `a + b + c` is a level.
pub const HEIGHT_LIMIT: u32 = 200_000;

/// Runs one level of a recursion, on a new stretch of stack if little is left.
#[inline]
pub fn descend<R>(level: impl FnOnce() -> R) -> R {
    stacker::maybe_grow(96 << 10, 4 << 20, level)
}
