//! The process in which the host code runs, as a [`Handler`] sees it.

use crate::Handler;
use std::ops::Range;
use warpdiff_hal::{Fault, Kind};
use warpdiff_simt::SharedWords;

/// The size of the host's pages.
pub const PAGE: u64 = 4096;

/// The longest C string that is read: far more than any source or PTX text.
const LONGEST_STRING: usize = 256 << 20;

/// The host code gave a pointer to memory that it does not have, or may not write.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the host has no such memory at {0:#x}")]
pub struct BadAddress(pub u64);

/// What the host code may do with a page, before [`Handler::touch`] is told.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Protection {
    /// Nothing.
    NoAccess,
    /// Loads.
    ReadOnly,
    /// Loads and stores.
    ReadWrite,
}

/// The host code's process, while one of its threads waits for an answer. If the process dies
/// meanwhile everything here fails, and its death is reported in place of the handler's fault.
pub trait Host {
    /// Copies from its memory, whatever [`Host::protect`] has forbidden there.
    fn read(&mut self, address: u64, into: &mut [u8]) -> Result<(), BadAddress>;

    /// Copies to its memory, whatever [`Host::protect`] has forbidden there.
    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), BadAddress>;

    /// Gives it `size` bytes of zeroed pages that are mapped here too, and their address there.
    /// `None` if there is no room.
    fn map(&mut self, size: u64) -> Option<(u64, SharedWords)>;

    /// Takes away pages that [`Host::map`] gave, and their protection. Their addresses are not used again.
    fn unmap(&mut self, address: u64, size: u64);

    /// Protects every page that has a byte of `range`. They must be pages of ordinary data.
    fn protect(&mut self, range: Range<u64>, protection: Protection) -> Result<(), BadAddress>;

    /// Runs a function of at most six words on the waiting thread, and gives what it returns.
    /// Its own calls and accesses go to `nested`. Other threads wait at their next call.
    fn call_back(
        &mut self,
        function: u64,
        args: &[u64],
        nested: &mut dyn Handler,
    ) -> Result<u64, Fault>;

    /// The address of a C string with this text, which lasts as long as the process.
    fn constant(&mut self, text: &str) -> u64;

    /// Writes to its stdout, in order with what it has printed itself.
    fn print(&mut self, bytes: &[u8]);

    /// Its current folder.
    fn folder(&mut self) -> std::path::PathBuf {
        ".".into()
    }

    /// The address of a function in the vendor's own library, or else anywhere in the process.
    fn symbol(&mut self, _name: &str) -> Option<u64> {
        None
    }

    /// Passes the call that is being served to the vendor's own library, if that has the function.
    fn forward(&mut self) -> Option<u64> {
        None
    }

    /// So many bytes of its memory. A wild `size` fails before it is allocated.
    fn bytes(&mut self, address: u64, size: usize) -> Result<Vec<u8>, BadAddress> {
        let mut bytes = Vec::new();
        while bytes.len() < size {
            let done = bytes.len();
            bytes.resize(size.min(done.max(1 << 20) * 2), 0);
            self.read(address.wrapping_add(done as u64), &mut bytes[done..])?;
        }
        Ok(bytes)
    }

    /// A pointer or a `size_t`.
    fn word(&mut self, address: u64) -> Result<u64, BadAddress> {
        let mut bytes = [0; 8];
        self.read(address, &mut bytes).map(|()| u64::from_le_bytes(bytes))
    }

    /// A C string, without its final 0.
    fn c_string(&mut self, address: u64) -> Result<Vec<u8>, BadAddress> {
        let mut text = Vec::new();
        while text.len() < LONGEST_STRING {
            // The page after the string's last may not be there.
            let at = address.wrapping_add(text.len() as u64);
            let part = self.bytes(at, (PAGE - at % PAGE) as usize)?;
            let end = part.iter().position(|&byte| byte == 0);
            text.extend(&part[..end.unwrap_or(part.len())]);
            if end.is_some() {
                return Ok(text);
            }
        }
        Err(BadAddress(address))
    }
}

/// A process that has ended.
pub struct Departed;

impl Host for Departed {
    fn read(&mut self, address: u64, _: &mut [u8]) -> Result<(), BadAddress> {
        Err(BadAddress(address))
    }

    fn write(&mut self, address: u64, _: &[u8]) -> Result<(), BadAddress> {
        Err(BadAddress(address))
    }

    fn map(&mut self, _: u64) -> Option<(u64, SharedWords)> {
        None
    }

    fn unmap(&mut self, _: u64, _: u64) {}

    fn protect(&mut self, _: Range<u64>, _: Protection) -> Result<(), BadAddress> {
        Ok(())
    }

    fn call_back(&mut self, _: u64, _: &[u64], _: &mut dyn Handler) -> Result<u64, Fault> {
        Err(Fault::new(Kind::Crash, "the program ended before a callback could run"))
    }

    fn constant(&mut self, _: &str) -> u64 {
        0
    }

    fn print(&mut self, _: &[u8]) {}
}
