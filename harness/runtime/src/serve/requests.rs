//! A process as a [`Host`]: each method is a request to the thread that waits.

use super::Process;
use super::window::CHUNK;
use super::wire::{self, EventKind, Request};
use crate::{BadAddress, Handler, Host, PAGE, Protection};
use std::ops::Range;
use std::sync::Arc;

use warpdiff_hal::{Fault, Kind};
use warpdiff_simt::SharedWords;

impl Process {
    /// Sends a request, and gives the answer's values. Meanwhile the thread's events go to `nested`.
    fn ask_with(
        &mut self,
        request: Request,
        values: &[u64],
        nested: &mut dyn Handler,
    ) -> Result<[u64; 3], Fault> {
        let link = self.current;
        let mut is_alive = !self.is_lost && wire::send(&self.links[link].socket, request, values);
        while is_alive && let Some(event) = wire::receive(&self.links[link].socket) {
            if event.kind == EventKind::Answer {
                return Ok(event.values);
            }
            is_alive = self.handle(&event, nested)?;
        }
        self.is_lost = true;
        Err(Fault::new(Kind::Crash, "the host code ended within a call of the runtime"))
    }

    fn ask(&mut self, request: Request, values: &[u64]) -> Option<u64> {
        Some(self.ask_with(request, values, &mut Interruption).ok()?[0])
    }

    fn set_protection(&mut self, pages: &Range<u64>, protection: Protection) -> bool {
        let flags = match protection {
            Protection::NoAccess => libc::PROT_NONE,
            Protection::ReadOnly => libc::PROT_READ,
            Protection::ReadWrite => libc::PROT_READ | libc::PROT_WRITE,
        };
        self.ask(Request::Protect, &[pages.start, pages.end - pages.start, flags as u64]) == Some(1)
    }

    /// Runs `copy` while these bytes have at least the protection that it `needs`.
    fn opened(
        &mut self,
        (address, size): (u64, usize),
        needs: Protection,
        copy: impl FnOnce(&mut Self) -> Result<(), BadAddress>,
    ) -> Result<(), BadAddress> {
        let pages = pages_of(address..address.saturating_add(size as u64))?;
        let closed = Vec::from_iter(self.protections.within(pages).filter(|(_, has)| *has < needs));
        closed.iter().for_each(|(pages, _)| _ = self.set_protection(pages, needs));
        let result = copy(self);
        closed.iter().for_each(|(pages, had)| _ = self.set_protection(pages, *had));
        result
    }

    fn copy(&mut self, request: Request, address: u64, size: usize) -> Result<(), BadAddress> {
        match self.ask(request, &[address, size as u64]) {
            Some(count) if count == size as u64 => Ok(()),
            Some(count) if count < size as u64 => Err(BadAddress(address + count)),
            _ => Err(BadAddress(address)),
        }
    }
}

fn pages_of(bytes: Range<u64>) -> Result<Range<u64>, BadAddress> {
    let end = bytes.end.checked_next_multiple_of(PAGE).ok_or(BadAddress(bytes.start))?;
    Ok(bytes.start / PAGE * PAGE..end)
}

/// Takes what a signal handler of the host code's does in the middle of a request.
struct Interruption;

impl Handler for Interruption {
    fn call(&mut self, call: &crate::Call, _: &mut dyn Host) -> Result<u64, Fault> {
        Err(call.unsupported())
    }
}

impl Host for Process {
    fn read(&mut self, address: u64, into: &mut [u8]) -> Result<(), BadAddress> {
        self.opened((address, into.len()), Protection::ReadOnly, |process| {
            into.chunks_mut(CHUNK).zip((address..u64::MAX).step_by(CHUNK)).try_for_each(
                |(chunk, at)| {
                    process.copy(Request::Read, at, chunk.len())?;
                    process.window.get(chunk).then_some(()).ok_or(BadAddress(at))
                },
            )
        })
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), BadAddress> {
        self.opened((address, bytes.len()), Protection::ReadWrite, |process| {
            bytes.chunks(CHUNK).zip((address..u64::MAX).step_by(CHUNK)).try_for_each(
                |(chunk, at)| {
                    process.window.put(chunk).then_some(()).ok_or(BadAddress(at))?;
                    process.copy(Request::Write, at, chunk.len())
                },
            )
        })
    }

    fn map(&mut self, size: u64) -> Option<(u64, SharedWords)> {
        let size = size.max(1).checked_next_multiple_of(PAGE)?;
        let pages = self.window.grow(size)?;
        let address = self.ask(Request::Map, &[pages.offset, size]).filter(|&at| at != u64::MAX)?;
        // The host code may have had protected pages there, and unmapped them itself.
        self.protections.set(address..address + size, None);
        let pages = Arc::new(pages);
        self.mapped.insert(address, pages.clone());
        Some((address, pages))
    }

    fn unmap(&mut self, address: u64, size: u64) {
        if let Ok(pages) = pages_of(address..address.saturating_add(size.max(1))) {
            self.ask(Request::Unmap, &[pages.start, pages.end - pages.start]);
            self.protections.set(pages, None);
            self.mapped.remove(&address);
        }
    }

    fn protect(&mut self, range: Range<u64>, protection: Protection) -> Result<(), BadAddress> {
        if !range.is_empty() {
            let pages = pages_of(range)?;
            self.set_protection(&pages, protection).then_some(()).ok_or(BadAddress(pages.start))?;
            self.protections.set(pages, Some(protection));
        }
        Ok(())
    }

    fn call_back(
        &mut self,
        function: u64,
        args: &[u64],
        nested: &mut dyn Handler,
    ) -> Result<u64, Fault> {
        Ok(self.ask_with(Request::Invoke, &[&[function], args].concat(), nested)?[0])
    }

    fn constant(&mut self, text: &str) -> u64 {
        if let Some(&address) = self.constants.get(text) {
            return address;
        }
        let Some((address, _)) = self.map(text.len() as u64 + 1) else { return 0 };
        _ = self.write(address, text.as_bytes());
        self.constants.insert(text.to_owned(), address);
        address
    }

    fn print(&mut self, bytes: &[u8]) {
        for chunk in bytes.chunks(CHUNK) {
            self.window.put(chunk);
            self.ask(Request::Print, &[chunk.len() as u64]);
        }
    }

    fn folder(&mut self) -> std::path::PathBuf {
        format!("/proc/{}/cwd", self.id).into()
    }

    fn symbol(&mut self, name: &str) -> Option<u64> {
        self.window.put(format!("{name}\0").as_bytes());
        self.ask(Request::Symbol, &[name.len() as u64 + 1]).filter(|&address| address != 0)
    }

    fn forward(&mut self) -> Option<u64> {
        let [value, is_done, _] = self.ask_with(Request::Forward, &[], &mut Interruption).ok()?;
        (is_done != 0).then_some(value)
    }
}
