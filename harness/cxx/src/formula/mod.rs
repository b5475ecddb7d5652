//! Host code's arithmetic as an expression of a spec, for `init`.
//!
//! Local variables are followed to what they were last set to. Whatever is not plain arithmetic on
//! known names gives `None`, and `init` then makes a guess and marks it.

use crate::strip::scalar_size;
use std::cell::Cell;

/// How many pieces one expression may take, since each variable can double the work.
const MOST_STEPS: usize = 400;

/// The binary operators, from the loosest to the tightest.
const LEVELS: [&[&str]; 7] = [
    &["||", "or"],
    &["&&", "and"],
    &["==", "!="],
    &["<", ">", "<=", ">="],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];

/// The level of what needs no brackets.
const TIGHTEST: usize = LEVELS.len();

/// The words that may come just before a variable without declaring it.
const NOT_TYPES: [&str; 2] = ["else", "return"];

/// A spec's expression, and the level of its loosest operator.
type Formula = (String, usize);

/// What is known at one point of a host function.
#[derive(Clone)]
pub struct Scope<'a> {
    /// The function's tokens up to that point.
    before: &'a [String],
    constant: &'a dyn Fn(&str) -> Option<Vec<String>>,
    /// The host's expressions that have a name in the spec.
    names: Vec<(&'a [String], String)>,
}

impl<'a> Scope<'a> {
    /// `constant` gives the value of a name from outside the function.
    pub fn new(before: &'a [String], constant: &'a dyn Fn(&str) -> Option<Vec<String>>) -> Self {
        Self { before, constant, names: Vec::new() }
    }

    /// Has an expression of the host's become this name.
    pub fn bind(&mut self, words: &'a [String], name: &str) {
        self.names.push((words, name.to_owned()));
    }

    /// A number's value.
    pub fn number(&self, words: &[String]) -> Option<String> {
        Some(Reader { scope: self, steps: Cell::new(0) }.number(words, self.before)?.0)
    }

    /// The axes of a `dim3`, or of a number that stands for one, less any last ones that are 1.
    pub fn dimensions(&self, words: &[String]) -> Option<Vec<String>> {
        let axes = Reader { scope: self, steps: Cell::new(0) }.dimensions(words, self.before)?;
        let mut axes = Vec::from_iter(axes.map(|axis| axis.0));
        while axes.len() > 1 && axes.pop_if(|axis| axis == "1").is_some() {}
        Some(axes)
    }
}

struct Reader<'s> {
    scope: &'s Scope<'s>,
    steps: Cell<usize>,
}

/// What a variable was last set to.
enum Setting<'w> {
    /// Its value, or its constructor's arguments in their brackets, and the tokens before that.
    Value(&'w [String], &'w [String]),
    /// It is declared without a value.
    Blank,
    /// It may have changed in a way that is not followed.
    Unknown,
    /// The function does not declare or set it.
    Outside,
}

impl Reader<'_> {
    fn number(&self, words: &[String], before: &[String]) -> Option<Formula> {
        if self.steps.replace(self.steps.get() + 1) > MOST_STEPS {
            return None;
        }
        if let Some((_, name)) = self.scope.names.iter().find(|(known, _)| *known == words) {
            return Some((name.clone(), TIGHTEST));
        }
        let part = |words: &[String]| self.number(words, before);
        let outer = outermost(words);
        if let Some(&question) = outer.iter().find(|&&at| words[at] == "?") {
            let &colon = outer.iter().find(|&&at| at > question && words[at] == ":")?;
            let parts = [&words[..question], &words[question + 1..colon], &words[colon + 1..]];
            return self.call("if", &parts, before);
        }
        for (level, operators) in LEVELS.iter().enumerate() {
            let mut found = outer.iter().rev().filter_map(|&at| Some((at, operator(words, at)?)));
            if let Some((at, operator)) = found.find(|(_, it)| operators.contains(it)) {
                let right = &words[at + if operator == ">>" { 2 } else { 1 }..];
                let (left, right) = (part(&words[..at])?, part(right)?);
                let operator =
                    if operator.starts_with(['a', 'o']) { operators[0] } else { operator };
                let text =
                    format!("{} {operator} {}", within(left, level), within(right, level + 1));
                return Some((text, level));
            }
        }
        let texts = Vec::from_iter(words.iter().map(String::as_str));
        match texts[..] {
            [sign @ ("-" | "!"), ..] => {
                Some((format!("{sign}{}", within(part(&words[1..])?, TIGHTEST)), TIGHTEST - 1))
            }
            ["(" | "{", ..] if end_of(words, 0) == words.len() => {
                part(words.get(1..words.len() - 1)?)
            }
            ["(", ..] => {
                let (ty, value) = words.split_at(end_of(words, 0));
                cast(&ty[1..ty.len() - 1], part(value)?)
            }
            ["static_cast", "<", .., ")"] => {
                let open = *outer.last()?;
                cast(words.get(2..open.checked_sub(1)?)?, part(&words[open..])?)
            }
            ["sizeof", "(", .., ")"] => {
                Some((scalar_size(&words[2..words.len() - 1].join(" "))?.0.to_string(), TIGHTEST))
            }
            [.., ")"] => self.function(words, *outer.last()?, before),
            [.., "warpSize"] => Some(("warp_size".to_owned(), TIGHTEST)),
            [_, ".", axis @ ("x" | "y" | "z")] => {
                let [x, y, z] = self.dimensions(&words[..1], before)?;
                Some(if axis == "x" {
                    x
                } else if axis == "y" {
                    y
                } else {
                    z
                })
            }
            [word] | [.., "::", word] => literal(word).or_else(|| match setting(&[word], before) {
                Setting::Value(value, before) => self.number(value, before),
                Setting::Outside => self.number(&(self.scope.constant)(word)?, &[]),
                Setting::Blank | Setting::Unknown => None,
            }),
            _ => None,
        }
    }

    /// A call whose brackets start at `open`.
    fn function(&self, words: &[String], open: usize, before: &[String]) -> Option<Formula> {
        let name = words[..open].split(|word| word == "<").next()?;
        let arguments = items(&words[open..])?;
        let spelling = name.last()?.to_lowercase().replace('_', "");
        match (&*spelling, &arguments[..]) {
            (function @ ("min" | "max"), [_, _]) => self.call(function, &arguments, before),
            ("ceil" | "ceilf", [_]) => self.call("ceil", &arguments, before),
            ("ceildiv" | "divceil" | "cdiv" | "divup" | "idivup" | "divroundup", [_, _]) => {
                self.call("ceil_div", &arguments, before)
            }
            (_, [value]) => cast(name, self.number(value, before)?),
            _ => None,
        }
    }

    fn call(&self, name: &str, arguments: &[&[String]], before: &[String]) -> Option<Formula> {
        let values = arguments.iter().map(|words| Some(self.number(words, before)?.0));
        Some((format!("{name}({})", values.collect::<Option<Vec<_>>>()?.join(", ")), TIGHTEST))
    }

    fn dimensions(&self, words: &[String], before: &[String]) -> Option<[Formula; 3]> {
        if self.steps.replace(self.steps.get() + 1) > MOST_STEPS {
            return None;
        }
        let mut axes = [(); 3].map(|()| ("1".to_owned(), TIGHTEST));
        let group = words.strip_prefix(&["dim3".to_owned()]).unwrap_or(words);
        if let Some(given) = items(group) {
            if let [only] = given[..] {
                return self.dimensions(only, before);
            }
            for (axis, words) in axes.iter_mut().zip(given) {
                *axis = self.number(words, before)?;
            }
            return Some(axes);
        }
        let is_bound = self.scope.names.iter().any(|(known, _)| *known == words);
        let ([name], false) = (words, is_bound) else {
            axes[0] = self.number(words, before)?;
            return Some(axes);
        };
        let since = match setting(&[name], before) {
            Setting::Value(value, earlier) => {
                axes = self.dimensions(value, earlier)?;
                earlier.len()
            }
            Setting::Blank => 0,
            Setting::Unknown => return None,
            Setting::Outside => {
                axes[0] = self.number(words, before)?;
                return Some(axes);
            }
        };
        for (axis, member) in axes.iter_mut().zip(["x", "y", "z"]) {
            match setting(&[name, ".", member], before) {
                Setting::Value(value, earlier) if earlier.len() > since => {
                    *axis = self.number(value, earlier)?;
                }
                Setting::Unknown => return None,
                _ => {}
            }
        }
        Some(axes)
    }
}

/// Looks back from the end of `before` for what sets a variable or a member.
fn setting<'w>(name: &[&str], before: &'w [String]) -> Setting<'w> {
    let word = |at: usize| before.get(at).map_or("", String::as_str);
    // How many blocks that ended before this point the search is inside.
    let (mut closed, mut was_set_within) = (0_usize, false);
    for at in (0..before.len()).rev() {
        match word(at) {
            "}" => closed += 1,
            "{" => closed = closed.saturating_sub(1),
            _ => {}
        }
        let (previous, after) = (word(at.wrapping_sub(1)), at + name.len());
        if !name.iter().zip(at..).all(|(part, at)| word(at) == *part)
            || matches!(previous, "." | "->")
        {
            continue;
        }
        let is_declared = name.len() == 1 && is_word(previous) && !NOT_TYPES.contains(&previous);
        let is_statement = is_declared || matches!(previous, ";" | "{" | "}" | ",");
        let value = match word(after) {
            "=" => &before[after + 1..],
            "(" | "{" if is_declared || previous == "," => &before[after..],
            ";" | "," | ")" if is_declared => &[],
            "+=" | "-=" | "*=" | "/=" | "%=" | "<<=" | "++" | "--" => return Setting::Unknown,
            _ if matches!(previous, "++" | "--") => return Setting::Unknown,
            _ if previous == "&" && matches!(word(at.wrapping_sub(2)), "(" | ",") => {
                return Setting::Unknown;
            }
            _ => continue,
        };
        if closed > 0 {
            // What was set in that block may have been its own variable of this name.
            was_set_within = !is_declared;
        } else if was_set_within || !is_statement {
            return Setting::Unknown;
        } else if value.is_empty() {
            // A parameter has whatever value it was passed.
            let is_local = word(after) == ";" || previous == "dim3";
            return if is_local { Setting::Blank } else { Setting::Unknown };
        } else {
            let ends = outermost(value).into_iter().find(|&at| matches!(&*value[at], ";" | ","));
            // The counter of a loop does not keep its first value.
            let is_counter = (2..5).any(|back| word(at.wrapping_sub(back)) == "for");
            return ends
                .filter(|_| !is_counter)
                .map_or(Setting::Unknown, |end| Setting::Value(&value[..end], &before[..at]));
        }
    }
    if was_set_within { Setting::Unknown } else { Setting::Outside }
}

fn is_word(word: &str) -> bool {
    word.starts_with(|first: char| first.is_alphabetic() || first == '_')
}

/// The index after the group that this word opens, or after the word.
fn end_of(words: &[String], start: usize) -> usize {
    let mut depth = 0;
    let closes = |word: &String| {
        depth += i32::from(matches!(&**word, "(" | "[" | "{"));
        depth -= i32::from(matches!(&**word, ")" | "]" | "}"));
        depth <= 0
    };
    words[start..].iter().position(closes).map_or(words.len(), |length| start + length + 1)
}

/// The indices of the words that are in no brackets, nor among the types of `name<…>(`.
fn outermost(words: &[String]) -> Vec<usize> {
    let (mut found, mut at) = (Vec::new(), 0);
    while at < words.len() {
        let types = words[at + 1..].iter().take_while(|it| is_word(it) || *it == "::").count();
        if words[at] == "<" && words[at + 1 + types..].starts_with(&[">".into(), "(".into()]) {
            at += types + 2;
        }
        found.push(at);
        at = if words[at] == ";" { words.len() } else { end_of(words, at) };
    }
    found
}

/// The items of a list that is all in one pair of brackets.
fn items(words: &[String]) -> Option<Vec<&[String]>> {
    let is_group = matches!(&**words.first()?, "(" | "{") && end_of(words, 0) == words.len();
    let inside = words.get(1..words.len() - 1).filter(|_| is_group)?;
    let commas = outermost(inside).into_iter().filter(|&at| inside[at] == ",");
    let mut start = 0;
    let item = |end: usize| &inside[std::mem::replace(&mut start, end + 1)..end];
    Some(commas.chain([inside.len()]).map(item).collect())
}

/// The binary operator that starts here, if one does. The lexer gives `>>` as two tokens.
fn operator(words: &[String], at: usize) -> Option<&str> {
    let previous = &words[at.checked_sub(1)?];
    let follows_value =
        previous.ends_with(|last: char| last.is_alphanumeric() || "_.)]}".contains(last));
    let is_shift = words[at] == ">" && words.get(at + 1).is_some_and(|next| next == ">");
    follows_value.then(|| if is_shift { ">>" } else { &*words[at] })
}

fn within((text, level): Formula, least: usize) -> String {
    if level < least { format!("({text})") } else { text }
}

/// A value converted to a type of number. Only a value with a point in it can be a float.
fn cast(ty: &[String], value: Formula) -> Option<Formula> {
    let (_, is_float) = scalar_size(&ty.join(" "))?;
    Some(match (is_float, value.0.contains('.')) {
        (true, false) => (format!("1.0 * {}", within(value, TIGHTEST)), TIGHTEST - 1),
        (false, true) if !value.0.starts_with("ceil(") => (format!("floor({})", value.0), TIGHTEST),
        _ => value,
    })
}

fn literal(word: &str) -> Option<Formula> {
    let digits = word.to_lowercase().replace('\'', "");
    let whole = digits.trim_end_matches(['u', 'l']);
    let text = match (word, whole.strip_prefix("0x")) {
        ("true" | "false", _) => u8::from(word == "true").to_string(),
        _ if is_word(word) => return None,
        (_, Some(hex)) => u64::from_str_radix(hex, 16).ok()?.to_string(),
        _ if whole.bytes().all(|digit| digit.is_ascii_digit()) => {
            u64::from_str_radix(whole, if whole.starts_with('0') { 8 } else { 10 })
                .ok()?
                .to_string()
        }
        _ => format!("{:?}", whole.trim_end_matches('f').parse::<f64>().ok()?),
    };
    Some((text, TIGHTEST))
}

#[cfg(test)]
mod tests;
