//! The files of `torch.save`: one that PyTorch wrote, and pickles that are put together here.
//! The Python package's tests try many more against PyTorch itself.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use warpdiff_numerics::files::{Contents, FormatError, Named, open_bytes, read_array_as};
use warpdiff_numerics::{Dtype, Tensor};

const VIEWS: &[u8] = include_bytes!("../../../../fuzz/seeds/tensor_file/views.pt");
const AS_LOADED: &[u8] = include_bytes!("../../../../fuzz/seeds/tensor_file/views.npz");
/// The class of a dict, whose items follow.
const ORDERED_DICT: &[u8] = b"ccollections\nOrderedDict\n)R";

fn named(file: &[u8]) -> Named {
    match open_bytes(file).unwrap() {
        Contents::Named(named) => named,
        Contents::Array(_) => panic!("it is a bare tensor"),
    }
}

/// A file of the older format. If its value has a tensor, the storage is the f32s 0 to 5.
fn file(value: &[u8]) -> Vec<u8> {
    let start = b"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.M\xe9\x03.}.";
    let data: Vec<_> = (0..6).flat_map(|at| (at as f32).to_le_bytes()).collect();
    match value.windows(7).any(|word| word == b"storage") {
        true => [start, value, b".](U\x010e.", &6u64.to_le_bytes(), &data].concat(),
        false => [start, value, b".]."].concat(),
    }
}

fn int(number: i64) -> Vec<u8> {
    [&b"\x8a\x08"[..], &number.to_le_bytes()].concat()
}

fn text(text: &str) -> Vec<u8> {
    [b"X", &(text.len() as u32).to_le_bytes()[..], text.as_bytes()].concat()
}

fn view(offset: i64, shape: &[i64], strides: &[i64]) -> Vec<u8> {
    let tuple = |axes: &[i64]| {
        [vec![b'('], axes.iter().flat_map(|&n| int(n)).collect(), vec![b't']].concat()
    };
    let storage = b"(U\x07storagectorch\nFloatStorage\nU\x010U\x06cuda:0K\x06NtQ";
    let start = [&b"ctorch._utils\n_rebuild_tensor_v2\n("[..], storage].concat();
    [start, int(offset), tuple(shape), tuple(strides), b"\x89}tR".to_vec()].concat()
}

#[track_caller]
fn assert_refused(file: &[u8], words: &str) {
    let FormatError(why) = open_bytes(file).unwrap_err();
    assert!(why.contains(words), "{why}");
}

#[test]
fn a_file_has_what_pytorch_loads_from_it_in_its_order() {
    let (found, wanted) = (named(VIEWS), named(AS_LOADED));
    assert_eq!((found.tensors.len(), wanted.tensors.len()), (14, 14));
    assert_eq!((found.in_order, found.others), (true, vec!["name".to_owned()]));
    for ((name, found), (wanted_name, wanted)) in found.tensors.into_iter().zip(wanted.tensors) {
        let (found, mut wanted) = (found.unwrap(), wanted.unwrap());
        wanted.description.take_as(found.description.dtype);
        let wanted = wanted.load().unwrap();
        assert_eq!((&name, &found.load().unwrap()), (&wanted_name, &wanted));

        // A piece may end between the parts of a complex number.
        let (mut pieces, mut bytes) = (found.pieces().unwrap(), Vec::new());
        (0..wanted.view().len()).for_each(|_| bytes.extend_from_slice(pieces.read(1).unwrap()));
        assert_eq!(bytes, *wanted.bytes, "{name}");
    }
}

#[test]
fn a_buffers_file_has_one_tensor() {
    let want = Tensor::from_f64(Dtype::F32, vec![2, 2], &[1.0, 4.0, 2.0, 5.0]);
    let bare = view(1, &[2, 2], &[1, 3]);
    let keyed = [ORDERED_DICT, &text(""), &bare, b"s"].concat();
    assert_eq!(named(&file(&keyed)).tensors.len(), 1);
    for value in [bare, keyed] {
        assert_eq!(read_array_as(&file(&value), Dtype::F32).unwrap(), want);
    }
    assert_eq!(read_array_as(VIEWS, Dtype::F32).unwrap_err().0, "it has 14 tensors, not one");
}

#[test]
fn each_way_to_name_code_is_refused_by_that_name() {
    let by_stack = [text("posix"), text("system"), b"\x93)R".to_vec()].concat();
    for value in [
        &b"cposix\nsystem\n)R"[..],
        &by_stack,
        b"(Vtrue\niposix\nsystem\n",
        b"(cposix\nsystem\no",
        // Its result is thrown away, or the pickle is damaged after it.
        b"cposix\nsystem\n)R0K\x01",
        b"cposix\nsystem\n)R\xff",
    ] {
        assert_refused(&file(value), "would run code: `posix.system`");
        assert_refused(&[b"\x80\x02", value, b"."].concat(), "would run code: `posix.system`");
    }
    assert_refused(&file(b"\x82\x05)R"), "would run code: `copyreg's extension 5`");
    assert_refused(&file(b"ctorch\nload\n)R"), "`torch.load`");
    assert_refused(&file(b"ctorch\nTensor.__init__\n)R"), "`torch.Tensor.__init__`");
}

#[test]
fn a_view_must_lie_in_its_storage_and_within_the_limit() {
    for (value, words) in [
        (view(1, &[6], &[1]), "outside its storage"),
        (view(0, &[2, 2], &[5, 1]), "outside its storage"),
        (view(0, &[3], &[i64::MAX]), "outside its storage"),
        (view(i64::MAX, &[], &[]), "outside its storage"),
        (view(5, &[2], &[-1]), "not described as torch.save does it"),
        (view(0, &[2], &[1, 1]), "not described as torch.save does it"),
        (view(0, &[1 << 40, 1 << 40], &[0, 0]), "impossibly large"),
        (view(0, &[1 << 40], &[0]), "WARPDIFF_MAX_DECOMPRESSED_BYTES"),
    ] {
        assert_refused(&file(&value), words);
    }
    // Each of these is 6 GiB, and the limit is for all of a file's.
    let thrice = named(&file(&[&view(0, &[3 << 29], &[0])[..], b"22\x87"].concat()));
    let readable: Vec<_> = thrice.tensors.iter().map(|(_, stored)| stored.is_ok()).collect();
    assert_eq!(readable, [true, true, false]);
}

#[test]
fn a_small_pickle_of_a_vast_value_is_refused() {
    let doubled = |start: &[u8], times| [start, &b"2\x86".repeat(times)].concat();
    let long_key = [b"}", &text(&"k".repeat(1 << 20))[..], b"Ns"].concat();
    for (value, words) in [
        (doubled(b")", 60), "WARPDIFF_MAX_HEADER_BYTES"),
        (doubled(&long_key, 10), "WARPDIFF_MAX_HEADER_BYTES"),
        ([b"(".to_vec(), vec![b')'; 1_000_001], b"t".to_vec()].concat(), "over 1000000 values"),
        (b"]2a".to_vec(), "contains itself"),
        ([vec![b')'], vec![0x85; 100_000]].concat(), "nests over 100 deep"),
        (b"\x8d\xff\xff\xff\xff\xff\xff\xff\xff".to_vec(), "WARPDIFF_MAX_HEADER_BYTES"),
    ] {
        assert_refused(&file(&value), words);
    }
}

#[test]
fn two_entries_of_one_name_are_both_errors() {
    let nested = [&b"}("[..], &text("a.1"), b"K\x01", &text("a"), b"}K\x01K\x02s"].concat();
    let found = named(&file(&[nested, text("b"), b"K\x03u".to_vec()].concat())).tensors;
    let found: Vec<_> = found.iter().map(|(name, stored)| (&**name, stored.is_ok())).collect();
    assert_eq!(found, [("a.1", false), ("a.1", false), ("b", true)]);
}

#[test]
fn a_file_that_is_cut_short_is_refused() {
    for whole in [VIEWS, &file(&view(0, &[6], &[1]))] {
        assert!(open_bytes(whole).is_ok());
        assert!((0..whole.len()).step_by(7).all(|len| open_bytes(&whole[..len]).is_err()));
    }
}

/// A pickle of nested lists and dicts, and the name and value of each number in it.
fn trees() -> impl Strategy<Value = (Vec<u8>, Vec<(String, i64)>)> {
    let leaf = any::<i64>().prop_map(|number| (int(number), vec![(String::new(), number)]));
    leaf.prop_recursive(4, 30, 4, |inner| {
        (prop::collection::vec(inner, 0..4), 0..4usize).prop_map(|(children, kind)| {
            let (start, end) =
                [(&b""[..], b't'), (b"]", b'e'), (b"}", b'u'), (ORDERED_DICT, b'u')][kind];
            let (mut pickle, mut numbers) = ([start, b"("].concat(), Vec::new());
            for (index, (child, inner)) in children.into_iter().enumerate() {
                let key = if end == b'u' { format!("k{}", 9 - index) } else { index.to_string() };
                pickle.extend([if end == b'u' { text(&key) } else { Vec::new() }, child].concat());
                numbers.extend(inner.into_iter().map(|(name, n)| (format!(".{key}{name}"), n)));
            }
            pickle.push(end);
            (pickle, numbers)
        })
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn each_number_is_found_under_its_keys_in_order((pickle, numbers) in trees()) {
        let found = named(&file(&[&pickle[..], b"\x85"].concat())).tensors.into_iter();
        let found = found.map(|(name, stored)| (name, stored.unwrap().load().unwrap().view().bits(0)));
        let want = numbers.into_iter().map(|(name, number)| (format!("0{name}"), number as u64));
        prop_assert_eq!(Vec::from_iter(found), Vec::from_iter(want));
    }
}
