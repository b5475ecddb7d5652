//! The host's end of `printf` and `assert`. The device library takes a packet from a free list,
//! fills it, pushes it on a ready list, rings a doorbell, and waits for the packet to be answered.

use super::{Workgroup, printf};
use crate::apertures::HOSTCALL;
use std::collections::HashMap;
use warpdiff_simt::{Block, MemoryView, Window};

/// A wave holds one packet at a time, and no workgroup has this many waves.
const PACKETS: usize = 64;
/// Offsets in the mailbox. It starts with the device library's `buffer_t`, six 64-bit words.
const READY_LIST: usize = 32;
const DOORBELL: usize = 64;
const HEADERS: usize = 256;
const PAYLOADS: usize = 4096;
const HEADER_SIZE: usize = 24;
/// Eight words for each of 64 lanes.
const PAYLOAD_SIZE: usize = 4096;
const SIZE: usize = PAYLOADS + PACKETS * PAYLOAD_SIZE;

const SERVICE_PRINTF: u64 = 2;
/// Flags in the first word of each part of a message.
const BEGIN: u64 = 1;
const END: u64 = 2;

/// A workgroup's own hostcall buffer, which takes no memory until it is used.
#[derive(Default)]
pub struct Mailbox {
    memory: Vec<u8>,
    /// The messages that have begun and not ended, by number.
    open: HashMap<u64, Vec<u8>>,
    begun: u64,
    /// The first message for the standard error stream. A failed `assert` writes there.
    pub error_message: Option<String>,
}

impl Mailbox {
    pub fn window(&mut self) -> Window<'_> {
        Window {
            start: HOSTCALL,
            size: SIZE,
            stride: 0,
            bytes: self.bytes(),
            undefined: None,
            parts: None,
        }
    }

    fn bytes(&mut self) -> MemoryView<'_> {
        if self.memory.is_empty() {
            self.memory = vec![0; SIZE];
            let (bytes, last) = (MemoryView::exclusive(&mut self.memory), PACKETS as u64 - 1);
            let [headers, payloads, doorbell] =
                [HEADERS, PAYLOADS, DOORBELL].map(|at| HOSTCALL + at as u64);
            for (at, word) in [headers, payloads, doorbell, last, 0, last].into_iter().enumerate() {
                bytes.set(8 * at, 8, word);
            }
            // The device library interrupts the host only if the doorbell's event address is set.
            bytes.set(DOORBELL + 16, 8, doorbell + 64);
            (1..PACKETS).for_each(|at| bytes.set(HEADERS + at * HEADER_SIZE, 8, at as u64 - 1));
        }
        MemoryView::exclusive(&mut self.memory)
    }

    /// Takes one lane's part of a message, and gives the answer to it.
    fn receive(&mut self, payload: usize, block: &mut Block) -> u64 {
        let descriptor = self.bytes().get(payload, 8);
        self.begun += descriptor & BEGIN;
        let number = if descriptor & BEGIN != 0 { self.begun } else { descriptor >> 8 };
        let part = &self.memory[payload + 8..][..8 * (descriptor as usize >> 5 & 7)];
        self.open.entry(number).or_default().extend(part);
        if descriptor & END == 0 {
            return number << 8;
        }
        let message = self.open.remove(&number).unwrap_or_default();
        let text = printf::format(message.get(8..).unwrap_or_default());
        if message.first().is_some_and(|stream| stream & 1 == 1) {
            self.error_message
                .get_or_insert_with(|| String::from_utf8_lossy(&text).trim().to_owned());
        } else {
            block.print(&text);
        }
        text.len() as u64
    }
}

impl Workgroup<'_> {
    /// Answers the packets that are ready. The error is the number of a service that is not implemented.
    pub fn serve_hostcalls(&mut self) -> Result<(), u64> {
        let mailbox = &mut self.mailbox;
        let mut next = mailbox.bytes().get(READY_LIST, 8);
        mailbox.bytes().set(READY_LIST, 8, 0);
        for _ in 0..PACKETS {
            if next == 0 {
                break;
            }
            let (packet, bytes) = (next as usize % PACKETS, mailbox.bytes());
            let header = HEADERS + packet * HEADER_SIZE;
            let (lanes, service) = (bytes.get(header + 8, 8), bytes.get(header + 16, 4));
            if service != SERVICE_PRINTF {
                return Err(service);
            }
            next = bytes.get(header, 8);
            bytes.set(header + 20, 4, 0);
            for lane in crate::lanes::set_bits(lanes) {
                let payload = PAYLOADS + packet * PAYLOAD_SIZE + 64 * lane;
                let answer = mailbox.receive(payload, &mut self.block);
                mailbox.bytes().set(payload, 8, answer);
            }
        }
        Ok(())
    }
}
