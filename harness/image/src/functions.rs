//! The host functions in a shared library.

use crate::error::Unreadable;
use crate::{elf, names};
use object::{Object, ObjectKind, ObjectSymbol, SymbolKind};
use warpdiff_hal::{Fault, Kind};

/// A function that a library defines.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Function {
    /// The name in the file.
    pub lowered: String,
    /// Its distance from where the library is loaded.
    pub address: u64,
    /// Whether the loader can find it by name.
    pub is_exported: bool,
}

impl Function {
    /// Its C++ name and parameters, as in `scale(float*, int)`. A C name has none.
    pub fn declaration(&self) -> Option<String> {
        let symbol = cpp_demangle::Symbol::new(&self.lowered).ok();
        let options = cpp_demangle::DemangleOptions::new().no_return_type();
        symbol.filter(|_| self.is_cpp())?.demangle_with_options(&options).ok()
    }

    /// Whether it has a C++ name.
    pub fn is_cpp(&self) -> bool {
        self.lowered.starts_with("_Z")
    }
}

/// Those that it exports, and then all that its symbol table has.
pub fn all(library: &[u8]) -> Result<Vec<Function>, Unreadable> {
    let elf = elf::parse(library)?;
    if elf.kind() != ObjectKind::Dynamic {
        return Err(Unreadable::because("it is not a shared library"));
    }
    let exported = elf.dynamic_symbols().map(|symbol| (symbol, true));
    let symbols = exported.chain(elf.symbols().map(|symbol| (symbol, false)));
    let defined =
        symbols.filter(|(symbol, _)| symbol.kind() == SymbolKind::Text && !symbol.is_undefined());
    let functions = defined.filter_map(|(symbol, is_exported)| {
        let lowered = symbol.name().ok()?.to_owned();
        Some(Function { lowered, address: symbol.address(), is_exported })
    });
    Ok(functions.collect())
}

/// The exported functions that a spec's name could mean: at least one.
pub fn overloads<'a>(functions: &'a [Function], name: &str) -> Result<Vec<&'a Function>, Fault> {
    let is_it = |function: &&Function| names::is_named(&function.lowered, name);
    let (exported, hidden): (Vec<_>, Vec<_>) =
        functions.iter().partition(|function| function.is_exported);
    let found = Vec::from_iter(exported.iter().copied().filter(is_it));
    if !found.is_empty() {
        Ok(found)
    } else if hidden.iter().any(is_it) {
        Err(Fault::new(Kind::Compile, format!("the library does not export `{name}`"))
            .help("give it default visibility, or name its source"))
    } else {
        names::find("function", name, &exported, |function| &function.lowered).map(|one| vec![*one])
    }
}
