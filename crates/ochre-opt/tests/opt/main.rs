//! Every test runs a kernel in the interpreter before and after optimising it.

mod cases;
mod division;
mod harness;
mod huge;
mod link;
mod loops;
mod random;
