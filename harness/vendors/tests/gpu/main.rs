//! The compilers of the `cuda` and `hip` backends. These tests need no GPU.

mod compilers;
mod host_code;
mod port;
mod support;
mod whole;
