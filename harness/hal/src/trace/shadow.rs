//! Where each byte of a memory came from.

use std::collections::HashMap;

/// Bytes of memory in a page of its shadow.
const PAGE: usize = 256;
/// The most pages, which are the shadow of 128 MiB.
const MOST_PAGES: usize = 1 << 19;
const FOREIGN: u32 = 1 << 31;

/// Where a byte came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// No step of the log: in memory, it was there before.
    Unknown,
    /// The same, in a buffer of `f32`.
    Single,
    /// The kernel's arguments.
    Argument,
    /// This byte of the log's words.
    Logged(u32),
    /// A block that was not followed, by its index in the log.
    Foreign(u32),
}

impl From<Source> for u32 {
    fn from(source: Source) -> Self {
        match source {
            Source::Unknown => 0,
            Source::Argument => 1,
            Source::Single => 2,
            Source::Logged(byte) => byte,
            Source::Foreign(block) => FOREIGN | block,
        }
    }
}

impl From<u32> for Source {
    fn from(word: u32) -> Self {
        match word {
            0 => Self::Unknown,
            1 => Self::Argument,
            2 => Self::Single,
            FOREIGN.. => Self::Foreign(word - FOREIGN),
            byte => Self::Logged(byte),
        }
    }
}

/// The [`Source`] of each byte that has been stored.
#[derive(Default)]
pub struct Shadow {
    pages: HashMap<u64, Box<[u32; PAGE]>>,
    /// Whether so much was stored that some of it was not noted.
    pub has_overflowed: bool,
}

impl Shadow {
    /// That of one byte.
    pub fn get(&self, address: u64) -> Source {
        let page = self.pages.get(&(address / PAGE as u64));
        page.map_or(0, |page| page[address as usize % PAGE]).into()
    }

    /// Notes that `size` bytes were stored, of which the first came from `source`.
    pub fn set(&mut self, mut address: u64, mut size: usize, source: Source) {
        let (mut word, stride) = (u32::from(source), matches!(source, Source::Logged(_)).into());
        while size > 0 {
            if self.pages.len() == MOST_PAGES {
                self.has_overflowed = true;
                return;
            }
            let page = self.pages.entry(address / PAGE as u64).or_insert_with(|| [0; PAGE].into());
            let start = address as usize % PAGE;
            for cell in &mut page[start..PAGE.min(start + size)] {
                (*cell, word) = (word, word.wrapping_add(stride));
                (address, size) = (address.wrapping_add(1), size - 1);
            }
        }
    }
}
