//! Where in the user's source a call or an access came from.

use std::sync::Arc;
use warpdiff_hal::{Fault, Kind, Place};

/// The host's stack at a call. It is cheap to keep, and outlives the process.
#[derive(Clone, Debug, Default)]
pub struct Caller(Option<Arc<Place>>);

impl Caller {
    /// The innermost line that is the user's own, if the code has a line table.
    pub fn place(&self) -> Option<Place> {
        self.0.as_deref().cloned()
    }

    /// A fault at that line.
    pub fn fault(&self, kind: Kind, what: impl std::fmt::Display) -> Fault {
        Fault::located(kind, Vec::from_iter(self.place()), what)
    }
}

impl From<Place> for Caller {
    fn from(place: Place) -> Self {
        Self(Some(Arc::new(place)))
    }
}
