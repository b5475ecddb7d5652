//! Finding the functions of source that has not been preprocessed, and where their statements start.
//!
//! A probe only ever goes before a statement, so it need not be known where one ends, or which
//! `if` an `else` belongs to. Where it is not sure that a statement starts, there is no probe.

use super::shapes::{self, BODIES, Braces, CONDITIONS, MacroUse};
use super::state::{Contents, Level, Next, State};
use crate::sources;
use crate::strip::macros::Macros;
use crate::strip::tokens::{self, Gap, Token, mentions, text};
use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::PathBuf;
use warpdiff_hal::{SourceFile, Sources};

/// What some code is said to be for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Space {
    Device,
    /// Some compilers let a kernel call a function that has no `__device__`.
    Unstated,
    /// The statements of a macro, which run wherever it is used.
    Macro,
}

/// A function, with the lambdas and classes in it.
pub(super) struct Function {
    pub space: Space,
    /// `None` if code can call it without naming it.
    pub name: Option<String>,
    pub is_constexpr: bool,
    /// The words in its body.
    pub words: HashSet<String>,
}

pub(super) struct Statement {
    pub file: usize,
    /// Where its probe goes.
    pub offset: usize,
    /// An offset on the line that it counts for.
    pub shown_at: usize,
    pub function: usize,
    /// Whether it may be the whole body of a branch or a loop.
    pub is_body: bool,
}

/// What the files so far hold.
#[derive(Default)]
pub(super) struct Found {
    pub functions: Vec<Function>,
    pub statements: Vec<Statement>,
    /// Each `#pragma unroll` and its kin. They must go, since a probe comes between one and its loop.
    pub loop_hints: Vec<(usize, Range<usize>)>,
    /// The files that are included among the statements of a function, and that function.
    fragments: HashMap<PathBuf, usize>,
}

impl Found {
    /// A file must come after one that includes it. `index` is its place among those of `macros`.
    pub fn add_file<'a>(
        &mut self,
        macros: &Macros<'a>,
        unit: &Sources,
        (index, file): (usize, &'a SourceFile),
    ) {
        let function = self.fragments.get(&file.path).copied();
        let contents = function.map_or(Contents::Declarations, |_| Contents::Statements);
        let (tokens, state) =
            (&tokens::scan(&file.text), State::new(Level::new(contents, function, 0)));
        Walk { found: self, macros, unit, file, index, tokens, state, in_macro: false }.run();
    }

    fn add_function(&mut self, space: Space, name: Option<String>, is_constexpr: bool) -> usize {
        self.functions.push(Function { space, name, is_constexpr, words: HashSet::new() });
        self.functions.len() - 1
    }
}

/// The reading of a file, or of a macro's body in it.
struct Walk<'w, 'a> {
    found: &'w mut Found,
    macros: &'w Macros<'a>,
    unit: &'w Sources,
    file: &'a SourceFile,
    index: usize,
    tokens: &'w [Token<'a>],
    state: State,
    in_macro: bool,
}

impl<'a> Walk<'_, 'a> {
    fn run(mut self) {
        let mut at = 0;
        while let Some(token) = self.tokens.get(at) {
            let function = self.state.level().function;
            let next = match token.is_directive() {
                true => self.directive(at),
                false if self.state.is_dead() => at + 1,
                false => self.step(at),
            };
            if let Some(function) = function {
                let words = self.tokens[at..].iter().take(next - at).filter(|it| it.is_word());
                self.found.functions[function].words.extend(words.map(|it| it.text.to_string()));
            }
            at = next;
        }
    }

    fn directive(&mut self, at: usize) -> usize {
        let words = tokens::directive(&self.file.text, &self.tokens[at]);
        self.state.follow(&words);
        let is_dead = self.state.is_dead();
        let Level { contents, function, next, .. } = *self.state.level();
        match (text(&words, 0), function) {
            _ if is_dead => {}
            ("define", _) => self.define(&words[1..]),
            ("pragma", Some(_)) if shapes::is_loop_hint(&tokens::join(&words[1..])) => {
                self.found.loop_hints.push((self.index, self.tokens[at].bytes.clone()));
            }
            ("include", Some(function))
                if contents == Contents::Statements && next == Next::Statement =>
            {
                let names = words.get(1).and_then(Token::contents).into_iter();
                let paths = names.flat_map(|name| sources::places(self.unit, self.file, name));
                self.found.fragments.extend(paths.map(|path| (path, function)));
            }
            _ => {}
        }
        at + 1
    }

    /// Reads the body of a macro, for the statements or the functions that it may have.
    fn define(&mut self, words: &[Token<'a>]) {
        let has_parameters = words.get(1).is_some_and(|it| it.text == "(" && it.gap == Gap::None);
        let start = if has_parameters { tokens::skip(words, 1) } else { 1 };
        let body = words.get(start..).unwrap_or_default();
        let is_statement = |at: usize| match text(body, at) {
            "{" => shapes::has_statements(&body[at + 1..]),
            word => matches!(word, "do" | "case") || CONDITIONS.contains(&word),
        };
        let first = match text(body, 0) {
            "_Pragma" => 4,
            word => usize::from(word == "("),
        };
        let root = if is_statement(first) {
            let name = Some(text(words, 0).to_owned());
            let function = self.found.add_function(Space::Macro, name, false);
            Level { next: Next::Unprobed, ..Level::new(Contents::Statements, Some(function), 0) }
        } else {
            Level::new(Contents::Declarations, None, 0)
        };
        let (found, state) = (&mut *self.found, State::new(root));
        Walk { found, tokens: body, state, in_macro: true, ..*self }.run();
    }

    /// Reads on from a token, and gives the index of the next to read. That is the same one where
    /// only the state has changed.
    fn step(&mut self, at: usize) -> usize {
        let (word, level) = (text(self.tokens, at), self.state.level());
        let among_statements = level.contents == Contents::Statements;
        match word {
            ")" | "]" | "}" => self.close(at),
            ";" => (level.next, level.head) = (Next::Statement, Vec::new()),
            _ if among_statements && level.next <= Next::Unprobed => return self.statement(at),
            _ if among_statements && self.keyword(at) => {}
            "{" => self.open_braces(at),
            "(" | "[" => {
                let level = self.state.level();
                level.next = if level.next == Next::Condition { Next::Body } else { level.next };
                let inner = Level::new(Contents::Expression, level.function, at);
                self.state.open(inner);
            }
            _ => self.state.level().head.push(at..at + 1),
        }
        at + 1
    }

    /// Reads the first token of a statement, or a label or an attribute before one.
    fn statement(&mut self, at: usize) -> usize {
        let (tokens, before) = (self.tokens, self.state.level().next);
        let end_of_label = || (at..tokens.len()).find(|&at| text(tokens, at) == ":").unwrap_or(at);
        let is_loop_hint =
            |at| tokens.get(at).and_then(Token::contents).is_none_or(shapes::is_loop_hint);
        self.state.level().head.clear();
        match [0, 1, 2].map(|step| text(tokens, at + step)) {
            ["case", ..] => return end_of_label() + 1,
            [_, ":", _] if tokens[at].is_word() => return at + 2,
            ["[", "[", "likely" | "unlikely"] => return tokens::skip(tokens, at),
            // Some pragmas must be the first thing in their block.
            ["_Pragma", "(", _] if !is_loop_hint(at + 2) => return tokens::skip(tokens, at + 1),
            ["{", ..] => self.open_block(at),
            ["else" | "catch", ..] => _ = self.keyword(at),
            ["while", ..] if before == Next::Statement && self.state.level().dos > 0 => {
                let level = self.state.level();
                (level.dos, level.next) = (level.dos - 1, Next::Rest);
            }
            [word, ..] if word == "_Pragma" || !self.macros.definitions(word).is_empty() => {
                return self.macro_statement(at);
            }
            _ => {
                self.probe(at, at);
                self.state.level().next = Next::Rest;
                return at;
            }
        }
        at + 1
    }

    fn macro_statement(&mut self, at: usize) -> usize {
        let (tokens, before) = (self.tokens, self.state.level().next);
        let definitions = self.macros.definitions(text(tokens, at));
        let is_called =
            text(tokens, at + 1) == "(" && definitions.iter().all(|it| it.has_parameters());
        let end = if is_called { tokens::skip(tokens, at + 1) } else { at + 1 };
        let position = self.position(at);
        let MacroUse { takes_probe, next } =
            MacroUse::of(&tokens[at..end], self.macros, position, before);
        if takes_probe {
            let leads = next == Next::Unprobed && tokens.get(end).is_some_and(Token::is_word);
            self.probe(at, if leads { end } else { at });
        }
        let level = self.state.level();
        level.next = next;
        level.head.push(at..at + 1);
        if !is_called {
            return end;
        }
        // Its arguments may have blocks or lambdas.
        let arguments = Level::new(Contents::Expression, level.function, at + 1);
        self.state.open(arguments);
        at + 2
    }

    fn probe(&mut self, at: usize, shown_at: usize) {
        let Level { function, next, .. } = *self.state.level();
        if let Some(function) = function.filter(|_| next != Next::Unprobed) {
            let [offset, shown_at] = [at, shown_at].map(|at| self.tokens[at].bytes.start);
            let (file, is_body) = (self.index, next == Next::Body);
            self.found.statements.push(Statement { file, offset, shown_at, function, is_body });
        }
    }

    /// Reads a word that a body follows, if this is one.
    fn keyword(&mut self, at: usize) -> bool {
        let (word, level) = (text(self.tokens, at), self.state.level());
        level.next = match word {
            _ if CONDITIONS.contains(&word) => Next::Condition,
            _ if BODIES.contains(&word) => Next::Body,
            _ => return false,
        };
        level.dos += u32::from(word == "do");
        true
    }

    fn open_block(&mut self, at: usize) {
        let level = self.state.level();
        level.next = Next::Statement;
        let block = Level::new(Contents::Statements, level.function, at);
        self.state.open(block);
    }

    /// Opens braces that come after the start of a declaration, a statement or an expression.
    fn open_braces(&mut self, at: usize) {
        let (tokens, position, level) = (self.tokens, self.position(at), self.state.level());
        let Level { contents, mut function, next, .. } = *level;
        let inside = &tokens[at + 1..];
        let is_declaration = contents == Contents::Declarations;
        if contents == Contents::Expression && !shapes::has_statements(inside) {
            return self.state.open(Level::new(contents, function, at));
        }
        let written = level.head.iter().flat_map(|run| &tokens[run.clone()]);
        let written = Vec::from_iter(written.filter(|it| !it.is_directive()).cloned());
        let head = self.macros.expand(&written, position);
        let braces = shapes::braces(&head, inside, is_declaration);
        // A macro that is defined elsewhere may be a loop's head.
        let is_macro = text(&written, 1) == "(" && tokens::skip(&written, 1) == written.len();
        if contents == Contents::Statements
            && (next == Next::Condition || is_macro && braces == Braces::Code)
        {
            return self.open_block(at);
        }
        if braces == Braces::Code {
            let is_device = self.macros.may_spell(&written, &["__global__", "__device__"])
                || mentions(&written, &["__attribute__"])
                    && mentions(&written, &["device", "global"]);
            let outer = function.map(|outer| self.found.functions[outer].space);
            if is_device && outer != Some(Space::Device) || outer.is_none() && !self.in_macro {
                let space = if is_device { Space::Device } else { Space::Unstated };
                let is_constexpr = is_declaration && mentions(&head, &["constexpr", "consteval"]);
                let name = shapes::function_name(&head);
                function = Some(self.found.add_function(space, name, is_constexpr));
            }
        }
        let contents = match braces {
            Braces::Scope => Contents::Declarations,
            Braces::Code => Contents::Statements,
            Braces::Values => Contents::Expression,
        };
        self.state.open(Level::new(contents, function, at));
    }

    fn close(&mut self, at: usize) {
        let opening = self.state.close().map(|closed| closed.opening);
        let level = self.state.level();
        let goes_on = level.contents != Contents::Declarations
            // After a constructor's `member{value}`.
            || matches!(text(self.tokens, at + 1), "," | "{");
        match (opening, text(self.tokens, at)) {
            (Some(opening), "}") if goes_on => {
                level.head.extend([opening..opening + 1, at..at + 1]);
            }
            (_, "}") | (None, _) => level.head.clear(),
            (Some(opening), _) => level.head.push(opening..at + 1),
        }
    }

    /// Where the macros are looked up. Those in a macro's body may be defined after it.
    fn position(&self, at: usize) -> (usize, usize) {
        (self.index, if self.in_macro { usize::MAX } else { self.tokens[at].bytes.start })
    }
}
