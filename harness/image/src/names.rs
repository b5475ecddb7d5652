//! Finding what a spec names among a module's lowered names.

use cpp_demangle::DemangleOptions;
use indexmap::IndexSet;
use regex::Regex;
use std::sync::LazyLock;
use warpdiff_hal::{Fault, Kind};

/// The most names that an error lists.
const LISTED: usize = 20;

/// What a demangler writes and a person leaves out: casts and suffixes on numbers, and the
/// anonymous namespace.
static ORNAMENTS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\(anonymous namespace\)::|(?:\([a-z ]+\)|(?-u:\b))([0-9]+)[ul]*(?-u:\b)")
        .expect("a fixed pattern")
});

/// The item whose lowered name is `name`, or else the only one whose C++ name is.
pub(super) fn find<'a, T>(
    what: &str,
    name: &str,
    items: &'a [T],
    lowered: impl Fn(&T) -> &str,
) -> Result<&'a T, Fault> {
    if let Some(exact) = items.iter().find(|item| lowered(item) == name) {
        return Ok(exact);
    }
    let (named, wanted) = (items.iter().map(|item| (item, readable(lowered(item)))), bare(name));
    let (found, others): (Vec<_>, Vec<_>) = named.partition(|(_, name)| bare(name) == wanted);
    let spellings: IndexSet<_> = found.iter().map(|(item, _)| lowered(item).to_owned()).collect();
    match found.first() {
        Some((item, _)) if spellings.len() == 1 => Ok(item),
        Some(_) => {
            Err(Fault::new(Kind::Compile, format!("more than one {what} is called `{name}`"))
                .help(format!("write its lowered name: {}", list(spellings))))
        }
        None => Err(Fault::new(Kind::Compile, format!("there is no {what} `{name}`"))
            .help(format!("it has {}", list(others.into_iter().map(|(_, name)| name).collect())))),
    }
}

/// Whether `name` is this lowered name, or its C++ name.
pub(super) fn is_named(lowered: &str, name: &str) -> bool {
    lowered == name || bare(&readable(lowered)) == bare(name)
}

fn bare(name: &str) -> String {
    plain(name.trim_start_matches("::")).replace(' ', "")
}

/// The C++ name, without parameters.
pub fn readable(lowered: &str) -> String {
    // A demangler would take the C name `f` for the type `float`.
    let symbol = cpp_demangle::Symbol::new(lowered).ok().filter(|_| lowered.starts_with("_Z"));
    let options = DemangleOptions::new().no_params().no_return_type();
    let name = symbol.and_then(|symbol| symbol.demangle_with_options(&options).ok());
    name.map_or_else(|| lowered.to_owned(), |name| plain(&name))
}

/// A variable's name in the source, without the function or namespace that it is in.
pub fn variable_name(lowered: &str) -> String {
    readable(lowered).rsplit("::").next().unwrap_or(lowered).to_owned()
}

fn plain(name: &str) -> String {
    ORNAMENTS.replace_all(name, "$1").into_owned()
}

fn list(names: IndexSet<String>) -> String {
    let mut shown: Vec<_> = names.iter().take(LISTED).map(|name| format!("`{name}`")).collect();
    shown.extend((names.len() > LISTED).then(|| format!("and {} more", names.len() - LISTED)));
    if shown.is_empty() { "none".to_owned() } else { shown.join(", ") }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// As g++ lowers them.
    const LOWERED: [&str; 6] = [
        "f",
        "_ZN1n5applyIfLj100EEEvPT_d",
        "_ZN1n5applyIdLj100EEEvPT_d",
        "_ZN12_GLOBAL__N_16hiddenEv",
        "_Z5twicePf",
        "_Z5twicePd",
    ];

    fn found(name: &str) -> Result<&'static str, String> {
        find("kernel", name, &LOWERED, |name| name).copied().map_err(|fault| fault.to_string())
    }

    #[test]
    fn a_name_is_found_as_a_person_writes_it() {
        for (name, index) in
            [("f", 0), ("n::apply<float,100>", 1), ("::n::apply<double, 100u>", 2), ("hidden", 3)]
        {
            assert_eq!(found(name), Ok(LOWERED[index]));
        }
    }

    #[test]
    fn an_overload_is_never_guessed() {
        assert!(found("twice").unwrap_err().contains("`_Z5twicePf`, `_Z5twicePd`"));
        assert_eq!(found("_Z5twicePd"), Ok("_Z5twicePd"));
        assert!(found("apply").unwrap_err().contains("`f`, `n::apply<float, 100>`"));
    }
}
