//! The files of `torch.save`: a pickle, and the storages that it refers to. Nothing in one is run.
//!
//! [`pickle`] turns the pickle into plain objects, [`globals`] refuses it if it names any code,
//! and [`entries`] finds the tensors. Since PyTorch 1.6 the file is a zip archive. Before, and
//! still on request, it is five pickles and then the storages.

mod entries;
mod globals;
mod pickle;
mod tensor;

use super::archive::Members;
use super::source::Source;
use super::{Contents, FormatError, SIGNATURE, read_up_to};
use pickle::{Id, Object, Pickle, damaged};
use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;
use tensor::{Reference, Storages};

const PICKLE: &str = "/data.pkl";
/// The value of the first pickle in a file of the older format, and its bytes.
const MAGIC: i128 = 0x1950_a86a_20f9_469c_fc6c;
const MAGIC_LEN: usize = 10;

/// Whether a file begins as those of `torch.save` do. It tells a `.bin` that holds tensors.
pub fn is_from_torch(path: &Path) -> bool {
    /// Enough for the name of an archive's first member.
    const START: u64 = 512;
    let read = || read_up_to(&mut File::open(path).ok()?, START).ok();
    let start = path.is_file().then(read).flatten().unwrap_or_default();
    let has = |wanted: &[u8]| start.windows(wanted.len()).any(|found| found == wanted);
    match start[..] {
        [b'P', b'K', 3, 4, ..] => has(PICKLE.as_bytes()),
        [0x80, ..] => has(&MAGIC.to_le_bytes()[..MAGIC_LEN]),
        _ => false,
    }
}

/// The folder that all of an archive is in, if the archive is PyTorch's.
pub(super) fn folder(members: &Members) -> Option<String> {
    let mut folders = members.iter().filter_map(|(name, _)| name.strip_suffix(PICKLE));
    folders.find(|folder| !folder.contains('/')).map(|folder| format!("{folder}/"))
}

/// Reads the archive whose members are in `folder`.
pub(super) fn archive(
    file: &Source,
    members: Members,
    folder: &str,
) -> Result<Contents, FormatError> {
    let (mut records, mut storages) = (HashMap::new(), HashMap::new());
    for (name, member) in members {
        let Some(name) = name.strip_prefix(folder) else {
            return Err(FormatError(format!("the archive has {name:?} beside PyTorch's files")));
        };
        // `torch.serialization.set_crc32_options(False)` leaves each checksum as 0.
        let member = member.map(|(source, len)| (source.unchecked_if_zero(), len));
        match name.strip_prefix("data/") {
            Some(key) => storages.insert(key.to_owned(), member),
            None => records.insert(name.to_owned(), member),
        };
    }
    if records.contains_key("constants.pkl") {
        return Err(FormatError(
            "it is a TorchScript archive, which holds code. Nothing in it was run\n\
             help: save the module's state_dict() with torch.save"
                .to_owned(),
        ));
    }
    let open = |name: &str| match records.get(name) {
        Some(member) => Ok::<_, FormatError>(Some(member.clone()?.0.open()?)),
        None => Ok(None),
    };
    let order = open("byteorder")?.map(|mut record| read_up_to(&mut record, SIGNATURE));
    let big_endian = match order.transpose()?.as_deref() {
        None | Some(b"little") => false,
        Some(b"big") => true,
        Some(_) => return Err(FormatError("the archive gives an unknown byte order".to_owned())),
    };
    let mut input = BufReader::new(open(&PICKLE[1..])?.ok_or_else(|| damaged("it is missing"))?);
    let mut pickle = Pickle::default();
    let root = next(&mut pickle, &mut input)?;
    // The checksum is checked at the record's end.
    if !read_up_to(&mut input, 1)?.is_empty() {
        return Err(damaged("it goes on past its end"));
    }
    entries::contents(file, &pickle, root, Storages::new(storages, big_endian))
}

/// Reads a file of the older format, `len` bytes long. `None` if it is no pickle at all.
pub(super) fn pickles(file: &Source, len: u64) -> Result<Option<Contents>, FormatError> {
    let start = read_up_to(&mut file.open()?, SIGNATURE)?;
    // Only protocols 2 and later have a signature. Much plain text starts as an older one might.
    let is_pickle = matches!(start[..], [0x80, 2..=5, ..])
        || Pickle::default().read(&mut BufReader::new(file.open()?)).is_ok();
    if !is_pickle {
        return Ok(None);
    }
    let (mut pickle, mut input) = (Pickle::default(), BufReader::new(file.open()?));
    let magic = next(&mut pickle, &mut input)?;
    if !matches!(pickle[magic], Object::Int(MAGIC)) {
        return Err(FormatError(
            "it is a pickle that torch.save did not write\nhelp: write it with torch.save".into(),
        ));
    }
    let mut next = || next(&mut pickle, &mut input);
    let (_version, _machine, root, keys) = (next()?, next()?, next()?, next()?);

    let mut lengths = HashMap::new();
    for id in (0..pickle.objects.len()).filter(|&id| matches!(pickle[id], Object::Persistent(_))) {
        let storage = Reference::read(&pickle, id)?;
        lengths.insert(storage.key, storage.byte_len as u64);
    }
    let (mut storages, mut end) = (HashMap::new(), pickle.len);
    let unknown = || damaged("its list of storages is not that of its tensors");
    for &key in pickle.sequence(keys).ok_or_else(unknown)? {
        let (key, bytes) =
            pickle.text(key).and_then(|key| lengths.remove_entry(key)).ok_or_else(unknown)?;
        // Each follows its count of elements, and is little-endian on any machine.
        let offset = end.saturating_add(8);
        storages.insert(key.to_owned(), Ok((Source { offset, ..file.clone() }, bytes)));
        end = offset.saturating_add(bytes);
    }
    if end > len {
        return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
    } else if end < len {
        return Err(FormatError(format!("the file has {} bytes after its tensors", len - end)));
    }
    entries::contents(file, &pickle, root, Storages::new(storages, false)).map(Some)
}

/// Reads a pickle that names no code. Code is the graver fault, so it is reported before damage.
fn next(pickle: &mut Pickle, input: &mut dyn Read) -> Result<Id, FormatError> {
    let root = pickle.read(input);
    globals::refuse_code(pickle).and(root)
}
