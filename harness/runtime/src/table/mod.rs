//! The one table of what the shim exports: every function of the vendors' runtime libraries.
//!
//! Each line of the `.txt` files has a symbol and the size in bytes of each of its parameters, with
//! `f` for a floating-point one, or `?` if no header that was read declares it. `NAME@12` is the row for that major
//! version alone. A function that the runtime does not implement ends the test as `unsupported`.

#[cfg(test)]
mod tests;

use std::sync::LazyLock;
use warpdiff_hal::Side;

/// How many words a call passes in registers, on x86-64.
pub(crate) const REGISTERS: usize = 6;

/// A vendor's interface.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Api {
    /// `libcudart`.
    CudaRuntime,
    /// `libcuda`.
    CudaDriver,
    /// `libamdhip64`, which has the module calls too.
    HipRuntime,
}

impl Api {
    /// Each, by its number in the shim.
    pub(crate) const ALL: [Self; 3] = [Self::CudaRuntime, Self::CudaDriver, Self::HipRuntime];

    /// Whose it is.
    pub fn side(self) -> Side {
        match self {
            Self::CudaRuntime | Self::CudaDriver => Side::Cuda,
            Self::HipRuntime => Side::Hip,
        }
    }

    /// Its library's name, up to the version.
    pub(crate) fn file(self) -> &'static str {
        ["libcudart.so", "libcuda.so", "libamdhip64.so"][self as usize]
    }

    /// The releases that the shim stands in for.
    pub(crate) fn libraries(self) -> impl Iterator<Item = Library> {
        [12..=13, 1..=1, 5..=7][self as usize]
            .clone()
            .map(move |major| Library { api: self, major })
    }

    /// Its part of the table.
    pub(crate) fn rows(self) -> &'static [Row] {
        static ROWS: LazyLock<[Vec<Row>; 3]> = LazyLock::new(|| {
            [include_str!("cudart.txt"), include_str!("cuda.txt"), include_str!("amdhip64.txt")]
                .map(|text| {
                    text.lines().filter(|line| !line.starts_with('#')).map(Row::new).collect()
                })
        });
        &ROWS[self as usize]
    }
}

/// One release of an interface.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Library {
    /// The interface.
    pub api: Api,
    /// The number in its soname: 12 or 13 for CUDA, 1 for its driver, and 5 to 7 for HIP.
    pub major: u32,
}

impl Library {
    /// Every one that the shim stands in for.
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        Api::ALL.into_iter().flat_map(Api::libraries)
    }

    /// The name by which programs ask for it.
    pub(crate) fn soname(self) -> String {
        format!("{}.{}", self.api.file(), self.major)
    }

    /// The versions that programs may ask of its symbols. The shim's own symbols have none, which
    /// the loader takes for any.
    pub(crate) fn symbol_versions(self) -> Vec<String> {
        let hip = |major| (0..10).map(move |minor| format!("hip_{major}.{minor}"));
        match self.api {
            Api::HipRuntime => (4..=self.major).flat_map(hip).collect(),
            Api::CudaRuntime | Api::CudaDriver => vec![self.soname()],
        }
    }

    /// The row of the symbol whose first row is at `index`.
    pub(crate) fn row(self, index: usize) -> Option<&'static Row> {
        let mut rows = self.api.rows().get(index..)?.iter();
        rows.find(|row| row.major.is_none_or(|major| major == self.major))
    }
}

/// A function. One for a single major version comes before that for the others.
#[derive(Debug)]
pub(crate) struct Row {
    pub name: &'static str,
    major: Option<u32>,
    sizes: &'static str,
}

impl Row {
    fn new(line: &'static str) -> Self {
        let (name, sizes) = line.split_once(' ').unwrap_or((line, ""));
        let (name, major) = name.split_once('@').unwrap_or((name, ""));
        Self { name, major: major.parse().ok(), sizes }
    }

    /// Whether its argument registers and the stack hold all of its arguments.
    pub fn can_be_forwarded(&self) -> bool {
        !self.sizes.contains(['?', 'f'])
    }

    /// The words of its arguments, by the System V ABI. An undeclared function has its registers.
    pub fn words(&self, registers: &[u64], stack: &[u64]) -> Vec<u64> {
        if self.sizes == "?" {
            return registers.to_vec();
        }
        let (mut registers, mut stack, mut words) = (registers.iter(), stack.iter(), Vec::new());
        for size in self.sizes.split(' ').filter_map(|size| size.parse::<usize>().ok()) {
            let fits = size <= 16 && size.div_ceil(8) <= registers.len();
            let from = if fits { &mut registers } else { &mut stack };
            for left in (1..=size).rev().step_by(8) {
                // The rest of a word is whatever the caller happened to have there.
                words.push(from.next().map_or(0, |word| word & u64::MAX >> (64 - 8 * left.min(8))));
            }
        }
        words
    }
}

/// A symbol, less the suffix that makes the null stream the calling thread's own.
pub(crate) fn without_per_thread(name: &str) -> &str {
    ["_ptsz", "_ptds", "_spt"].iter().find_map(|suffix| name.strip_suffix(suffix)).unwrap_or(name)
}
