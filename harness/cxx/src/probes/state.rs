//! Where the reading of a file stands, and how that goes through the branches of an `#if`.

use crate::strip::tokens::{self, Token, text};
use std::ops::Range;

/// What a pair of brackets holds, or a whole file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Contents {
    Declarations,
    Statements,
    Expression,
}

/// What comes next among statements. Each allows less to be put there than the one before, so
/// where the branches of an `#if` disagree, the greatest holds.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Next {
    /// A statement of a block.
    Statement,
    /// The one statement that is the body of a branch or a loop.
    Body,
    /// A statement that may have no probe here, as after a macro for `#pragma unroll`.
    Unprobed,
    /// The parentheses after `if` or its kin.
    Condition,
    /// More of a statement that has begun.
    Rest,
}

/// A pair of brackets that is open.
#[derive(Clone)]
pub(super) struct Level {
    pub contents: Contents,
    /// The function that it is in.
    pub function: Option<usize>,
    pub next: Next,
    /// The tokens so far of the statement or declaration at hand, less what braces hold.
    pub head: Vec<Range<usize>>,
    /// The index of its opening bracket.
    pub opening: usize,
    /// How many `do`s await their `while`.
    pub dos: u32,
}

impl Level {
    pub fn new(contents: Contents, function: Option<usize>, opening: usize) -> Self {
        Self { contents, function, next: Next::Statement, head: Vec::new(), opening, dos: 0 }
    }
}

/// The open brackets, outermost first. There is always one, for the file.
type Levels = Vec<Level>;

/// An `#if` whose end has not been seen. Each of its branches is read from the same start.
struct Condition {
    start: Levels,
    /// How the branches so far have ended.
    end: Option<Levels>,
    has_else: bool,
    /// Whether the branch at hand is under `#if 0`.
    is_dead: bool,
}

pub(super) struct State {
    levels: Levels,
    conditions: Vec<Condition>,
}

impl State {
    pub fn new(root: Level) -> Self {
        Self { levels: vec![root], conditions: Vec::new() }
    }

    pub fn level(&mut self) -> &mut Level {
        self.levels.last_mut().expect("the file's level stays")
    }

    pub fn open(&mut self, level: Level) {
        self.levels.push(level);
    }

    /// Gives the level that ends, unless a macro has hidden its start.
    pub fn close(&mut self) -> Option<Level> {
        let is_nested = self.levels.len() > 1;
        self.levels.pop_if(|_| is_nested)
    }

    pub fn is_dead(&self) -> bool {
        self.conditions.last().is_some_and(|condition| condition.is_dead)
    }

    /// Follows a directive into or out of a branch. `words` come after its `#`.
    pub fn follow(&mut self, words: &[Token]) {
        let name = text(words, 0);
        if name.starts_with("if") {
            let is_dead = self.is_dead() || tokens::join(words) == "if 0";
            let start = self.levels.clone();
            return self.conditions.push(Condition { start, end: None, has_else: false, is_dead });
        }
        let ends_branch = name.starts_with("elif") || matches!(name, "else" | "endif");
        let Some(mut condition) = self.conditions.pop_if(|_| ends_branch) else { return };
        let ended = std::mem::replace(&mut self.levels, condition.start.clone());
        if !condition.is_dead {
            condition.end = Some(join(condition.end, ended));
        }
        if name != "endif" {
            let (has_else, is_dead) = (name == "else", self.is_dead());
            return self.conditions.push(Condition { has_else, is_dead, ..condition });
        }
        self.levels = match condition.end {
            Some(end) if condition.has_else => end,
            end => join(end, condition.start),
        };
    }
}

/// What holds after either branch. The brackets are those of the first.
fn join(first: Option<Levels>, mut second: Levels) -> Levels {
    let Some(mut first) = first else { return second };
    let is_as_deep = first.len() == second.len();
    if let Some((ours, theirs)) = first.last_mut().zip(second.pop()) {
        if ours.contents == theirs.contents {
            ours.next = ours.next.max(theirs.next);
        }
        if is_as_deep && theirs.head.len() > ours.head.len() {
            ours.head = theirs.head;
        }
    }
    first
}
