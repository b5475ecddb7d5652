//! Rewriting preprocessed GPU source into C++ for the host. No line moves.

mod casts;
mod declarations;
mod flow;
mod foreign;
mod functions;
mod tokens;

pub(super) use foreign::Foreign;
use tokens::Tokens;
use warpdiff_suite::Side;

/// This module's own text, for the cache's key.
pub(super) const RECIPE: &str = concat!(
    include_str!("mod.rs"),
    include_str!("casts.rs"),
    include_str!("declarations.rs"),
    include_str!("flow.rs"),
    include_str!("foreign.rs"),
    include_str!("functions.rs"),
    include_str!("tokens.rs"),
);

/// Source that the host's compiler can take.
pub(super) struct Rewritten {
    pub text: String,
    /// What only a GPU's compiler could take. The `n`th is now `warpdiff::unsupported<n>`.
    pub foreign: Vec<Foreign>,
    /// Whether results depend on knowing which lanes run together.
    pub tracks_lanes: bool,
}

/// Changes only what would not compile.
pub(super) fn least(source: &str) -> Rewritten {
    let mut tokens = Tokens::scan(source);
    declarations::rewrite(&mut tokens);
    let foreign = foreign::rewrite(&mut tokens);
    Rewritten { text: tokens.render(), foreign, tracks_lanes: false }
}

/// Also makes casts saturate, polling loops yield and divergent lanes reconverge.
pub(super) fn all(source: &str, side: Side) -> Rewritten {
    let mut tokens = Tokens::scan(source);
    casts::rewrite(&mut tokens);
    let tracks_lanes = flow::rewrite(&mut tokens, side);
    declarations::rewrite(&mut tokens);
    let foreign = foreign::rewrite(&mut tokens);
    Rewritten { text: tokens.render(), foreign, tracks_lanes }
}
