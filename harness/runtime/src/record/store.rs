//! Bytes, kept by their digests, so that what does not change between launches is kept once.

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use std::collections::{HashMap, HashSet};
use std::ops::Range;
use warpdiff_numerics::Digest;

/// The bytes that one digest stands for.
const CHUNK: usize = 64 << 10;

/// What some memory held. Two are equal if their bytes are, whether or not those were kept.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Contents {
    /// How many bytes.
    pub len: u64,
    chunks: Vec<Digest>,
    /// The parts that are known never to have been written, from its start.
    pub unwritten: Vec<Range<u64>>,
}

/// The bytes of a record.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Store(HashMap<Digest, ByteBuf>);

impl Store {
    /// Takes the digests of `bytes`, and keeps what is new of them while `room` lasts.
    pub fn add(&mut self, bytes: &[u8], unwritten: Vec<Range<u64>>, room: &mut u64) -> Contents {
        let add = |chunk: &[u8]| {
            let digest = Digest::of(chunk);
            if !self.0.contains_key(&digest) && *room >= chunk.len() as u64 {
                *room -= chunk.len() as u64;
                self.0.insert(digest, ByteBuf::from(chunk));
            }
            digest
        };
        let chunks = bytes.chunks(CHUNK).map(add).collect();
        Contents { len: bytes.len() as u64, chunks, unwritten }
    }

    /// The bytes, if there was room for them all.
    pub fn bytes(&self, contents: &Contents) -> Option<Vec<u8>> {
        self.part(contents, 0..contents.len)
    }

    /// Some of them.
    pub fn part(&self, contents: &Contents, range: Range<u64>) -> Option<Vec<u8>> {
        let (start, end) = (range.start as usize, range.end as usize);
        let chunks = contents.chunks.get(start / CHUNK..end.div_ceil(CHUNK))?;
        let mut bytes = Vec::new();
        for (digest, base) in chunks.iter().zip((start / CHUNK * CHUNK..).step_by(CHUNK)) {
            let within = start.saturating_sub(base)..CHUNK.min(end - base);
            bytes.extend_from_slice(self.0.get(digest)?.get(within)?);
        }
        Some(bytes)
    }

    /// Drops all but the bytes of these.
    pub fn keep_only<'a>(&mut self, kept: impl Iterator<Item = &'a Contents>) {
        let kept: HashSet<_> = kept.flat_map(|contents| &contents.chunks).collect();
        self.0.retain(|digest, _| kept.contains(digest));
    }

    pub(super) fn append(&mut self, other: Self) {
        self.0.extend(other.0);
    }
}

impl Contents {
    /// Whether its parts fit its length.
    pub(super) fn is_sound(&self) -> bool {
        let ends = self.unwritten.iter().flat_map(|part| [part.start, part.end]);
        self.chunks.len() as u64 == self.len.div_ceil(CHUNK as u64)
            && ends.chain([self.len]).is_sorted()
    }

    /// The bytes that it takes in a record, apart from those in the store.
    pub(super) fn weight(&self) -> u64 {
        (size_of_val(&self.chunks[..]) + size_of_val(&self.unwritten[..])) as u64
    }
}
