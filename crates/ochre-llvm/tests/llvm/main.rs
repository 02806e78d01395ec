mod harness;
mod lanes;
mod operations;
mod programs;
