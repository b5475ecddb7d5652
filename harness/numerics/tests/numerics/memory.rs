//! Large tensors, whose bytes are hashed, copied and compared in pieces, and may be mapped.

use serde_bytes::Bytes;
use warpdiff_numerics::files::{self, Contents, Stored};
use warpdiff_numerics::memory::{self, LARGE, Storage};
use warpdiff_numerics::{Digest, Dtype, Tensor};

/// On either side of each size at which the work is done another way.
const LENGTHS: [usize; 6] = [0, LARGE - 1, LARGE, LARGE + 1, 2 * LARGE + 1, 5 * LARGE + 1027];

fn pattern(len: usize) -> Vec<u8> {
    (0..251).collect::<Vec<u8>>().repeat(len / 251 + 1)[..len].to_vec()
}

#[test]
fn a_digest_is_the_hash_that_one_thread_gives() {
    for bytes in LENGTHS.map(pattern) {
        assert_eq!(Digest::of(&bytes).to_string(), blake3::hash(&bytes).to_string());
    }
}

#[test]
fn a_copy_is_equal_until_any_one_byte_differs() {
    for bytes in LENGTHS.map(pattern) {
        let (len, mut copy) = (bytes.len(), Storage::from(&bytes[..]));
        assert!(copy[..] == bytes[..] && copy == bytes);
        for at in [0, LARGE / 2 - 1, 2 * LARGE, len.wrapping_sub(1)] {
            let Some(byte) = copy.get_mut(at) else { continue };
            *byte ^= 1;
            assert!(copy != bytes, "byte {at} of {len}");
            copy[at] ^= 1;
        }
        assert!(len == 0 || copy != bytes[..len - 1]);
    }
}

#[test]
fn a_word_is_repeated_to_the_last_byte() {
    for len in LENGTHS {
        let mut bytes = Storage::for_overwriting(len).unwrap();
        memory::fill(&mut bytes, *b"01234567");
        assert!(bytes[..] == b"01234567".repeat(len / 8 + 1)[..len]);
    }
}

#[test]
fn bytes_arrive_as_they_were_sent_whatever_their_memory_held() {
    for bytes in LENGTHS.map(pattern) {
        drop(Storage::from(&vec![0xff; bytes.len() + LARGE / 2][..]));
        let message = rmp_serde::to_vec(&Storage::from(&bytes[..])).unwrap();
        assert!(rmp_serde::from_slice::<Storage>(&message).unwrap()[..] == bytes[..]);
        assert!(rmp_serde::from_read::<_, Storage>(&message[..]).unwrap()[..] == bytes[..]);
        assert!(rmp_serde::from_slice::<Storage>(&message[..message.len() - 1]).is_err());
    }
}

#[test]
fn pieces_that_outgrow_their_count_and_counts_that_outgrow_memory_are_errors() {
    let bytes = pattern(LARGE + 1);
    let (piece, longer) = (Bytes::new(&bytes[..LARGE]), Bytes::new(&bytes));
    assert!(
        rmp_serde::from_slice::<Storage>(&rmp_serde::to_vec(&[piece, longer]).unwrap()).is_err()
    );
    // MessagePack's list of 2^32 - 1 items.
    let endless =
        [&[0xdd, 0xff, 0xff, 0xff, 0xff][..], &rmp_serde::to_vec(piece).unwrap()].concat();
    assert!(rmp_serde::from_slice::<Storage>(&endless).is_err());
}

#[test]
fn a_mapped_tensor_is_the_one_in_its_file_which_writing_to_it_leaves_alone() {
    let tensor = |len| Tensor { dtype: Dtype::U8, shape: vec![len], bytes: pattern(len).into() };
    let tensors = [("a", tensor(5)), ("b", tensor(LARGE + 3)), ("c", tensor(LARGE))];
    let bytes = files::write_safetensors(&tensors.each_ref().map(|(name, it)| (*name, it.view())));
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(file.path(), bytes.as_ref().unwrap()).unwrap();
    let Ok(Contents::Named(all)) = files::open(file.path()) else { panic!("not a set of tensors") };
    let stored: Vec<Stored> = all.tensors.into_iter().map(|(_, stored)| stored.unwrap()).collect();
    for (stored, (_, tensor)) in stored.iter().zip(&tensors) {
        let mut mapped = stored.map().unwrap();
        assert!(mapped == *tensor);
        mapped.bytes[1] = 0;
        assert!(mapped.bytes[..3] == [0, 0, 2] && stored.map().unwrap() == *tensor);
    }
    file.as_file().set_len(bytes.unwrap().len() as u64 - 1).unwrap();
    assert_eq!(stored[2].map().err().unwrap().to_string(), "the file is truncated or damaged");
}
