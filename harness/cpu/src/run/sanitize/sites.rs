//! Tracing a call of the sanitizers back to the user's line.

use crate::layout::LineMap;
use std::ops::Range;
use std::sync::Mutex;
use warpdiff_hal::{Fault, Place};
use warpdiff_simt::Incident;

/// A line of the user's source; by default, none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct LineId(u32);

/// The low bits of a site, which number its object.
const OBJECT_BITS: u32 = 10;

impl LineId {
    /// The site of this line's accesses to an object, or to none. Findings are kept for each site,
    /// so one in an allowed buffer hides none in another.
    pub fn site(self, object: Option<usize>) -> u32 {
        let object = object.map_or(0, |index| index + 1).min((1 << OBJECT_BITS) - 1);
        self.0 << OBJECT_BITS | object as u32
    }
}

/// The line of each byte of a loaded library's code. Most accesses look one up.
pub(in crate::run) struct LineIndex {
    base: usize,
    code: Vec<LineId>,
    /// Those of the code, and then any others that findings have named.
    places: Mutex<Vec<Place>>,
}

impl LineIndex {
    /// For a library that starts at `base`.
    pub fn new(base: usize, lines: &LineMap) -> Self {
        let end = lines.spans.iter().map(|(code, _)| code.end).max().unwrap_or(0);
        let mut code = vec![LineId::default(); end as usize];
        for (span, place) in &lines.spans {
            code[span.start as usize..span.end as usize].fill(LineId(place + 1));
        }
        Self { base, code, places: Mutex::new(lines.places.clone()) }
    }

    /// An incident in the kernel of this name, with its lines.
    pub fn fault(&self, kernel: &str, incident: Incident) -> Fault {
        incident.into_fault(kernel, &|site| Vec::from_iter(self.place(site)))
    }

    pub fn place(&self, site: u32) -> Option<Place> {
        let places = self.places.lock().expect("no panic holds the lock");
        places.get((site >> OBJECT_BITS).checked_sub(1)? as usize).cloned()
    }

    pub(super) fn line(&self, place: Option<Place>) -> LineId {
        let Some(place) = place else { return LineId::default() };
        let mut places = self.places.lock().expect("no panic holds the lock");
        let index = places.iter().position(|known| *known == place).unwrap_or_else(|| {
            places.push(place);
            places.len() - 1
        });
        LineId(index as u32 + 1)
    }

    /// The innermost of the user's calls that led to `frame`.
    ///
    /// # Safety
    /// `stack` must be readable.
    #[inline]
    pub(super) unsafe fn trace(&self, mut frame: usize, stack: &Range<usize>) -> LineId {
        while stack.start <= frame && frame < stack.end - 16 && frame.is_multiple_of(8) {
            // SAFETY: the two words are on the stack. On x86-64 and AArch64 alike they are the
            // caller's frame and the return address.
            let [caller, returns_to] = unsafe { *(frame as *const [usize; 2]) };
            match self.code.get(returns_to.wrapping_sub(self.base + 1)) {
                Some(&site) if site != LineId::default() => return site,
                _ if caller <= frame => break,
                _ => frame = caller,
            }
        }
        LineId::default()
    }
}
