//! What a kernel's body suggests of its buffers and its launch.
//!
//! It follows the common idioms: `if (i < n)`, `row * cols + j`, `float* y = out + row * cols`.
//! What it gets wrong, the user corrects in the spec.

use indexmap::{IndexMap, IndexSet};
use std::collections::HashSet;
use warpdiff_cxx::strip::{Signature, Type, Variable};
use warpdiff_numerics::Dtype;

/// How many definitions an index is followed through.
const MOST_DEPTH: usize = 6;

/// What a kernel does first with a pointer's elements.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Access {
    #[default]
    Reads,
    Writes,
    Updates,
    /// With atomics, whose order varies.
    Accumulates,
}

impl Access {
    /// What it comes to when another follows it.
    pub fn then(self, next: Self) -> Self {
        match (self, next) {
            (_, Self::Accumulates) => next,
            (Self::Reads, Self::Writes | Self::Updates) => Self::Updates,
            _ => self,
        }
    }
}

/// The range of an index.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Extent {
    /// An expression of the kernel's whole-number parameters.
    Bound(String),
    /// The blocks of the grid, along x or y.
    Blocks(usize),
    /// The threads of the grid.
    Threads(usize),
}

pub(super) struct Body<'a> {
    words: Vec<&'a str>,
    /// The names of the kernel's whole-number parameters.
    pub sizes: Vec<&'a str>,
    readers: &'a HashSet<(String, usize)>,
    /// What each local variable starts as.
    locals: IndexMap<&'a str, std::ops::Range<usize>>,
    /// What each is compared with.
    bounds: IndexMap<&'a str, String>,
}

impl<'a> Body<'a> {
    pub fn new(kernel: &'a Signature) -> Self {
        let parameters = kernel.parameters.as_deref().unwrap_or_default();
        let is_struct = |word: &str| {
            parameters.iter().any(|it| it.name == word && matches!(it.ty, Type::Struct(_)))
        };
        let mut words: Vec<&str> = Vec::new();
        for word in &kernel.body {
            // A struct's fields are treated as parameters, by their own names.
            if word != "." || words.pop_if(|last| is_struct(last)).is_none() {
                words.push(word);
            }
        }
        let (locals, bounds) = Default::default();
        let mut body =
            Self { words, sizes: sizes(parameters), readers: &kernel.readers, locals, bounds };
        for at in 0..body.words.len() {
            let name = body.words[at];
            if !is_name(name) || body.word(at, -1) == "." {
                continue;
            }
            let value = || at + 2..body.end(at + 2, &[";", ",", "&", "&&", "|", "||", "?"]);
            match body.word(at, 1) {
                "=" if !body.locals.contains_key(name) => _ = body.locals.insert(name, value()),
                "<" | ">=" if !body.bounds.contains_key(name) && !body.sizes.contains(&name) => {
                    let bound =
                        body.size(value(), 0).filter(|bound| bound.contains(char::is_alphabetic));
                    body.bounds.extend(bound.map(|bound| (name, bound)));
                }
                _ => {}
            }
        }
        body
    }

    fn word(&self, at: usize, step: isize) -> &'a str {
        self.words.get(at.wrapping_add_signed(step)).copied().unwrap_or_default()
    }

    /// The first of `stops` from here that is inside no brackets, or the enclosing bracket's end.
    fn end(&self, start: usize, stops: &[&str]) -> usize {
        let mut depth = 0;
        let ends = |&at: &usize| {
            let word = self.words[at];
            depth += i32::from(matches!(word, "(" | "[" | "{"));
            depth -= i32::from(matches!(word, ")" | "]" | "}"));
            depth < 0 || (depth == 0 && stops.contains(&word))
        };
        (start..self.words.len()).find(ends).unwrap_or(self.words.len().max(start))
    }

    /// These words as an expression of a spec, if they are arithmetic on sizes.
    fn size(&self, range: std::ops::Range<usize>, depth: usize) -> Option<String> {
        let piece = |&word: &&str| match word {
            "+" | "-" | "*" | "/" => Some(format!(" {word} ")),
            "(" | ")" => Some(word.to_owned()),
            _ if self.sizes.contains(&word) || word.parse::<u32>().is_ok() => Some(word.to_owned()),
            _ if depth < MOST_DEPTH => {
                let value = self.size(self.locals.get(word)?.clone(), depth + 1)?;
                Some(if value.contains(' ') { format!("({value})") } else { value })
            }
            _ => None,
        };
        self.words
            .get(range)?
            .iter()
            .map(piece)
            .collect::<Option<String>>()
            .filter(|size| !size.is_empty())
    }

    /// Whether the body has these words in a row.
    pub fn has(&self, words: &[&str]) -> bool {
        self.words.windows(words.len()).any(|window| window == words)
    }

    /// What the grid covers along an axis, and whether that takes a thread, not a block, for each.
    pub fn coverage(&self, axis: usize) -> Option<(Extent, bool)> {
        let block = ["blockIdx", ".", ["x", "y"][axis]];
        let has = |range: &std::ops::Range<usize>, words: &[&str]| {
            self.words[range.clone()].windows(words.len()).any(|window| window == words)
        };
        let indices = self.locals.iter().filter(|(_, value)| has(value, &block));
        let mut found = indices.map(|(name, value)| {
            // With a division it counts warps, and a block for each is enough at any width.
            let by_thread =
                has(value, &["threadIdx"]) && has(value, &["blockDim"]) && !has(value, &["/"]);
            let free = if by_thread { Extent::Threads(axis) } else { Extent::Blocks(axis) };
            (self.bounds.get(name).cloned().map_or(free, Extent::Bound), by_thread)
        });
        let bounded = found.clone().find(|(extent, _)| matches!(extent, Extent::Bound(_)));
        bounded.or(found.next()).or(self.has(&block).then_some((Extent::Blocks(axis), false)))
    }

    /// The places where a pointer, or a local pointer made from it, is used. Each comes with the
    /// words that moved the local along.
    fn uses(&self, pointer: &str, depth: usize) -> Vec<(usize, Vec<usize>)> {
        let mut found = Vec::new();
        let mut moved = Vec::new();
        let is_use = |&at: &usize| self.words[at] == pointer && self.word(at, -1) != ".";
        for at in (0..self.words.len()).filter(is_use) {
            let is_pointer = |value: &std::ops::Range<usize>| {
                let before = [-3, -4].map(|step| self.word(value.start, step));
                let address = self.word(at, 1) != "[" || self.word(at, -1) == "&";
                value.contains(&at) && address && (before.contains(&"*") || before[0] == "auto")
            };
            if self.word(at, 1) == "=" && self.word(at, -1) == "*" && is_name(self.word(at, -2)) {
                continue;
            } else if let Some((local, value)) =
                self.locals.iter().find(|local| is_pointer(local.1))
            {
                let inner =
                    (depth < MOST_DEPTH && *local != pointer).then(|| self.uses(local, depth + 1));
                let offset = || moved.iter().copied().chain(at + 1..value.end);
                let inner = inner.into_iter().flatten();
                found.extend(inner.map(|(at, more)| (at, offset().chain(more).collect())));
            } else if self.word(at, 1) == "+=" {
                moved.extend(at + 2..self.end(at, &[";"]));
            } else if !matches!(self.word(at, 1), "=" | "==" | "!=") {
                found.push((at, moved.clone()));
            }
        }
        found.sort();
        found
    }

    /// The opening bracket that a word is directly inside, and how many commas come between.
    fn enclosing(&self, at: usize) -> Option<(usize, usize)> {
        let (mut depth, mut commas) = (0, 0);
        let opens = |&at: &usize| {
            let word = self.words[at];
            depth += i32::from(matches!(word, ")" | "]"));
            depth -= i32::from(matches!(word, "(" | "["));
            commas += usize::from(depth == 0 && word == ",");
            depth < 0
        };
        let open = (0..at).rev().take_while(|&at| self.words[at] != ";").find(opens)?;
        Some((open, commas))
    }

    /// The word before a bracket, and before any template's arguments there.
    fn callee(&self, open: usize) -> usize {
        let mut depth = 0;
        let ends = |&at: &usize| {
            depth += i32::from(self.words[at] == ">") - i32::from(self.words[at] == "<");
            depth <= 0 && self.words[at] != "<"
        };
        (0..open).rev().find(ends).unwrap_or_default()
    }

    /// What one use of a pointer does. Casts and brackets are looked through, so that
    /// `reinterpret_cast<float4*>(&x[i])[0]` counts as an element.
    fn access_at(&self, at: usize) -> Access {
        let (mut start, mut after, mut is_element) = (at, at + 1, false);
        loop {
            if self.word(after, 0) == "[" {
                (after, is_element) = (self.end(after + 1, &[]) + 1, true);
            }
            after += if self.word(after, 0) == "." { 2 } else { 0 };
            let is_prefix = !is_name(self.word(start, -2)) || self.word(start, -2) == "return";
            match self.word(start, -1) {
                "&" if is_prefix => (start, is_element) = (start - 1, false),
                "*" if is_prefix && !is_element => (start, is_element) = (start - 1, true),
                ")" if self.word(start, -2) == "*" => {
                    start = self.enclosing(start - 1).map_or(0, |(open, _)| open);
                }
                _ if is_element => break,
                _ => {
                    let Some((open, position)) = self.enclosing(start) else {
                        return Access::Writes;
                    };
                    let callee = self.callee(open);
                    let name = self.words[callee];
                    if is_name(name) && !name.ends_with("_cast") && name != "return" {
                        return self.access_by(name, position);
                    }
                    start = if is_name(name) { callee } else { open };
                    after = self.end(open + 1, &[]) + 1;
                }
            }
        }
        let is_again =
            |other: usize| self.words[other] == self.words[at] && self.word(other, -1) != ".";
        match self.word(after, 0) {
            "=" if (after..self.end(after, &[";"])).any(is_again) => Access::Updates,
            "=" => Access::Writes,
            "+=" | "-=" | "*=" | "/=" | "|=" | "&=" | "^=" | "++" => Access::Updates,
            _ => Access::Reads,
        }
    }

    /// What a function does with a pointer that it is handed.
    fn access_by(&self, function: &str, position: usize) -> Access {
        let name = function.to_lowercase();
        let reads = name.starts_with("__ld")
            || name.contains("load")
            || (name.starts_with("memcpy") && position > 0)
            || self.readers.contains(&(function.to_owned(), position));
        match reads {
            _ if name.contains("atomic") => Access::Accumulates,
            true => Access::Reads,
            // It could have asked for `const`.
            false => Access::Writes,
        }
    }

    pub fn access(&self, pointer: &str) -> Access {
        let accesses = self.uses(pointer, 0).into_iter().map(|(at, _)| self.access_at(at));
        accesses.reduce(Access::then).unwrap_or(Access::Reads)
    }

    /// The axes of what a pointer points to, from the use that shows the most.
    pub fn shape(&self, pointer: &str) -> Option<Vec<Extent>> {
        let shapes = self.uses(pointer, 0).into_iter().filter_map(|(at, moved)| {
            let index = match self.word(at, 1) {
                "[" => at + 2..self.end(at + 2, &[]),
                "+" => at + 2..self.end(at + 2, &[",", ";"]),
                _ => at..at,
            };
            let words: Vec<_> = moved.into_iter().chain(index).collect();
            let (mut axes, mut strides) = (IndexMap::new(), IndexSet::new());
            self.follow(&words, 0, &mut axes, &mut strides);
            let mut axes: Vec<_> = axes.into_values().collect();
            // In `row * cols + threadIdx.x`, only the stride tells of the second axis.
            strides.retain(|stride| !axes.iter().skip(1).any(|axis| axis == stride));
            axes.extend(strides.into_iter().filter(|_| axes.len() == 1).collect::<Vec<_>>());
            let is_first = words.iter().all(|&at| self.words[at] == "0");
            (is_first || !axes.is_empty()).then_some(axes)
        });
        shapes.rev().max_by_key(Vec::len)
    }

    /// Collects the range of each variable that an index is made of, and the sizes that multiply.
    fn follow(
        &self,
        words: &[usize],
        depth: usize,
        axes: &mut IndexMap<&'a str, Extent>,
        strides: &mut IndexSet<Extent>,
    ) {
        for &at in words.iter().filter(|&&at| self.word(at, -1) != ".") {
            let word = self.words[at];
            if let Some(bound) = self.bounds.get(word) {
                axes.insert(word, Extent::Bound(bound.clone()));
            } else if word == "blockIdx" {
                let (name, axis) = (self.word(at, 2), usize::from(self.word(at, 2) == "y"));
                axes.extend(self.coverage(axis).map(|(extent, _)| (name, extent)));
            } else if self.sizes.contains(&word) {
                let multiplies = [-1, 1].iter().any(|&step| self.word(at, step) == "*");
                strides.extend(multiplies.then(|| Extent::Bound(word.to_owned())));
            } else if let Some(value) = self.locals.get(word).filter(|_| depth < MOST_DEPTH) {
                // `i % cols` ranges over the columns alone.
                if let [_, "%", size] = self.words[value.clone()]
                    && self.sizes.contains(&size)
                {
                    axes.insert(word, Extent::Bound(size.to_owned()));
                    continue;
                }
                self.follow(&value.clone().collect::<Vec<_>>(), depth + 1, axes, strides);
            }
        }
    }
}

fn is_name(word: &str) -> bool {
    word.starts_with(|first: char| first.is_alphabetic() || first == '_')
}

/// The names of the whole numbers among the parameters and their fields.
pub(super) fn sizes(variables: &[Variable]) -> Vec<&str> {
    let mut found = Vec::new();
    for Variable { name, ty } in variables {
        match ty {
            Type::Scalar(dtype) if !dtype.is_float() && *dtype != Dtype::Bool => {
                found.push(&**name)
            }
            Type::Struct(fields) => found.extend(sizes(fields)),
            _ => {}
        }
    }
    found.retain(|name| !name.is_empty() && !super::spec::RESERVED.contains(name));
    found
}
