//! Serialises bytes as a list of pieces. MessagePack's own byte strings end short of 4 GiB, and
//! its reader holds a copy of each while it is read.

use serde::de::{SeqAccess, Visitor};
use serde::{Deserializer, Serializer};
use serde_bytes::{ByteBuf, Bytes};
use std::fmt;

const PIECE: usize = 1 << 20;

pub fn serialize<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(bytes.chunks(PIECE).map(Bytes::new))
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
    struct Pieces;

    impl<'de> Visitor<'de> for Pieces {
        type Value = Vec<u8>;

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("a list of byte strings")
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut pieces: A) -> Result<Vec<u8>, A::Error> {
            let mut bytes = pieces.next_element::<ByteBuf>()?.unwrap_or_default().into_vec();
            if bytes.len() == PIECE {
                // Growing by steps would copy it. A count that is corrupt only fails to reserve.
                _ = bytes.try_reserve_exact(pieces.size_hint().unwrap_or(0).saturating_mul(PIECE));
            }
            while let Some(piece) = pieces.next_element::<ByteBuf>()? {
                bytes.extend_from_slice(&piece);
            }
            Ok(bytes)
        }
    }
    deserializer.deserialize_seq(Pieces)
}
