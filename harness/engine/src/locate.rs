//! The line to look at, for a failure that names none.

use crate::Context;
use std::cell::LazyCell;
use warpdiff_hal::Place;
use warpdiff_results::{Status, TestResult};
use warpdiff_suite::{Target, Test};
use warpdiff_worker::Backend;

/// Gives each failure without a place that of its kernel.
pub fn failures(context: &Context, results: &mut [TestResult], backends: &[Backend]) {
    let entries = LazyCell::new(|| context.entries().unwrap_or_default());
    for result in
        results.iter_mut().filter(|result| result.status == Status::Fail && result.place.is_none())
    {
        let entry = entries.iter().find(|entry| entry.name == result.test);
        let test = entry.and_then(|entry| entry.test.as_ref().ok());
        let backend = backends.iter().find(|backend| backend.name() == result.backend);
        result.place = test.zip(backend).map(|(test, backend)| kernel(test, backend.target()));
    }
}

/// Where the test's last kernel or called function is defined. If its source doesn't show that, as when a macro or a
/// header defines it, the start of the spec.
fn kernel(test: &Test, target: &Target) -> Place {
    let in_source = || {
        let build = test.build(target).ok()?;
        let text = String::from_utf8_lossy(&std::fs::read(&build.source).ok()?).into_owned();
        let line = match build.calls.last() {
            Some(call) => definition(&text, &call.function, ""),
            None if build.is_triton() => {
                let head = format!("def {}(", build.kernels.last()?);
                (1..).zip(text.lines()).find(|(_, line)| line.starts_with(&head)).map(|(at, _)| at)
            }
            None => definition(&text, build.kernels.last()?, "__global__"),
        };
        let in_spec = build.calls.last().map(|call| call.place.clone());
        line.map(|line| Place { line, file: build.source }).or(in_spec)
    };
    in_source().unwrap_or_else(|| Place { file: test.path.clone(), line: 1 })
}

/// The line of the name in `MARK … name(…) {`.
fn definition(source: &str, kernel: &str, mark: &str) -> Option<u32> {
    let name = kernel.split('<').next()?.rsplit("::").next()?.trim();
    let in_word = |c: char| c == '_' || c.is_alphanumeric();
    let ends = [';', '{', '}'];
    let (at, _) = source.match_indices(name).find(|&(at, _)| {
        let (before, after) = (&source[..at], &source[at + name.len()..]);
        !before.ends_with(in_word)
            && after.trim_start().starts_with('(')
            && before.rsplit(ends).next().is_some_and(|head| head.contains(mark))
            && after.matches(ends).next() == Some("{")
    })?;
    u32::try_from(source[..at].matches('\n').count() + 1).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kernel_is_found_past_its_mentions_and_declarations() {
        let source = "// add(x) adds.\n__global__ void add(float*);\n__global__ void badd(int) {}\n\
                      template <class T> __global__ void __launch_bounds__(64)\nadd (T* x) {}\n";
        assert_eq!(definition(source, "ops::add<std::size_t>", "__global__"), Some(5));
        assert_eq!(definition(source, "sub", "__global__"), None);
    }
}
