//! Allocations, and the copies that bring data to the host.

use super::Watcher;
use super::vendor::Unread;
use crate::api::Rows;
use crate::record::{Allocation, Ended, FRESH, LaunchStart, Space};
use crate::{Api, Call, Caller, Host};
use std::collections::BTreeMap;
use warpdiff_hal::{Fault, Kind};

/// The largest managed allocation that is filled. A larger one may be more than the GPU has.
const LARGEST_FILL: u64 = 1 << 30;
/// `cudaMemcpyDeviceToHost`.
const DEVICE_TO_HOST: u64 = 2;
/// The most copies that may be under way unrecorded.
const MOST_UNDER_WAY: usize = 4096;
/// NVIDIA's libraries whose launches can't be seen, each with a function that shows that it is loaded.
const LIBRARIES: [(&str, &str); 8] = [
    ("cuBLAS", "cublasCreate_v2"),
    ("cuBLASLt", "cublasLtCreate"),
    ("cuDNN", "cudnnCreate"),
    ("cuFFT", "cufftCreate"),
    ("cuRAND", "curandCreateGenerator"),
    ("cuSOLVER", "cusolverDnCreate"),
    ("cuSPARSE", "cusparseCreate"),
    ("NCCL", "ncclCommInitRank"),
];

#[derive(Default)]
pub(super) struct Transfers {
    /// The end and the space of each allocation, by its start.
    live: BTreeMap<u64, (u64, Space)>,
    /// The destination and the source of each copy to pinned memory that nothing has waited for.
    under_way: Vec<([Rows; 2], Caller)>,
    /// At least this much may have reached the host unrecorded.
    pub missed_bytes: u64,
    pub has_launched: bool,
    has_sought_libraries: bool,
    has_exit_handler: bool,
}

impl Transfers {
    pub fn space_of(&self, address: u64) -> Option<Space> {
        let (_, &(end, space)) = self.live.range(..=address).next_back()?;
        (address < end).then_some(space)
    }
}

impl Watcher {
    pub(super) fn allocated(&mut self, allocation: Allocation) {
        let Allocation { address, size, space, .. } = allocation;
        self.transfers.live.insert(address, (address.saturating_add(size), space));
        self.recorder.allocated(allocation);
    }

    /// Takes down what a call that has succeeded did to memory.
    pub(super) fn note_memory(&mut self, name: &str, call: &Call, host: &mut dyn Host) {
        let [first, second, third, fourth] = call.args();
        let mut word = |address| host.word(address).unwrap_or_default();
        let (address, size, space) = match name {
            "Malloc"
            | "MemAlloc"
            | "ExtMallocWithFlags"
            | "MallocAsync"
            | "MemAllocAsync"
            | "MallocFromPoolAsync"
            | "MemAllocFromPoolAsync" => (word(first), second, Space::Device),
            "MallocPitch" | "MemAllocPitch" => (word(first), word(second) * fourth, Space::Device),
            "Malloc3D" => (word(first), word(first + 8) * third * fourth, Space::Device),
            "MallocManaged" | "MemAllocManaged" => (word(first), second, Space::Managed),
            "MallocHost" | "HostAlloc" | "HostMalloc" | "MemAllocHost" | "MemHostAlloc" => {
                (word(first), second, Space::Pinned)
            }
            "HostRegister" | "MemHostRegister" => (first, second, Space::Pinned),
            "MemMap" => (first, second, Space::Device),
            "Free" | "MemFree" | "FreeAsync" | "MemFreeAsync" | "FreeHost" | "HostFree"
            | "MemFreeHost" | "HostUnregister" | "MemHostUnregister" | "MemUnmap" => {
                self.transfers.live.remove(&first);
                return self.recorder.freed(first);
            }
            "DeviceReset" => {
                self.unsettled = None;
                return std::mem::take(&mut self.transfers.live)
                    .into_keys()
                    .for_each(|gone| self.recorder.freed(gone));
            }
            _ => return,
        };
        if address == 0 || size == 0 {
            return;
        }
        self.allocated(Allocation {
            address,
            size,
            space,
            symbol: None,
            place: call.caller.place(),
        });
        let is_filled = match space {
            Space::Device => name != "MemMap",
            Space::Managed => size <= LARGEST_FILL,
            Space::Pinned => false,
        };
        if is_filled && self.captures == 0 {
            /// `cudaStreamPerThread`.
            const OWN_STREAM: u64 = 2;
            let stream = call.words.last().copied().filter(|_| name.ends_with("Async"));
            let stream = stream.map(|stream| {
                if stream == 0 && call.per_thread_stream() { OWN_STREAM } else { stream }
            });
            self.recording(host).1.fill(address, size, FRESH, stream);
        }
    }

    /// The destination and the source of a copy, if it is of a kind that is followed.
    fn ends(&mut self, name: &str, call: &Call, host: &mut dyn Host) -> Option<[Rows; 2]> {
        let [first, second, third, fourth, fifth, sixth] = call.args();
        let linear = |ends: [u64; 2], size| ends.map(|address| Rows::linear(address, size));
        let is_driver = call.library.api == Api::CudaDriver;
        Some(match name.trim_end_matches("Async") {
            "Memcpy" | "MemcpyWithStream" | "MemcpyHtoD" | "MemcpyDtoH" | "MemcpyDtoD" => {
                linear([first, second], third)
            }
            "MemcpyPeer" => linear([first, third], fifth),
            "Memcpy2D" if !is_driver => [(first, second), (third, fourth)]
                .map(|(at, pitch)| Rows::pitched(at, pitch, [fifth, sixth])),
            "Memcpy3D" if !is_driver => Rows::of_3d_copy(host, first).ok()??.0,
            "MemcpyFromSymbol" if self.captures == 0 => {
                self.find_variables_beside(second, host);
                linear([first, self.recording(host).1.symbol_address(second)? + fourth], third)
            }
            _ => return None,
        })
    }

    /// Passes on a copy, and gives its status.
    pub(super) fn transfer(
        &mut self,
        name: &str,
        call: &Call,
        host: &mut dyn Host,
    ) -> Result<u64, Fault> {
        let ends = self.ends(name, call, host);
        let target = ends.and_then(|[to, _]| self.transfers.space_of(to.address));
        let overlaps =
            |a: &Rows, b: &Rows| a.span().start < b.span().end && b.span().start < a.span().end;
        if let Some([to, _]) = ends.filter(|[to, _]| !to.is_empty())
            && self.transfers.under_way.iter().any(|([earlier, _], _)| overlaps(earlier, &to))
        {
            self.settle(host);
        }
        let status = self.pass_on(call, host)? as u32 as u64;
        if status != 0 {
            let fault = call.fault(Kind::UndefinedBehavior, format!("`{}` did nothing", call.name));
            self.refuse(call, (status, fault), None, host);
            return Ok(status);
        }
        let Some(ends @ [to, from]) = ends else {
            if !["ToSymbol", "ToArray", "toA"].iter().any(|part| name.contains(part)) {
                self.miss(call, "", None);
            }
            return Ok(status);
        };
        let source = self.transfers.space_of(from.address);
        let is_said_to_arrive = name.contains("DtoH")
            || name.trim_end_matches("Async") == "Memcpy" && call.args::<4>()[3] == DEVICE_TO_HOST;
        let is_async = name.ends_with("Async");
        match target {
            _ if to.is_empty() => {}
            Some(Space::Device) => {
                let rows = to.each().zip(from.each());
                rows.for_each(|(to, from)| {
                    self.recorder.copied_on_device((to.start, from.start), to.end - to.start)
                });
            }
            // Libraries can allocate too.
            _ if source.is_none() && is_said_to_arrive => {
                self.miss(call, " from memory whose allocation it did not see", Some(to))
            }
            _ if matches!(source, None | Some(Space::Pinned)) => {}
            _ if self.captures > 0 => self.miss(call, " in a graph", Some(to)),
            _ => {
                self.transfers.under_way.push((ends, call.caller.clone()));
                self.finish_before_exit(host);
                // A program may count on a copy to pageable memory being done when it returns.
                if self.traces
                    || target.is_none()
                    || self.transfers.under_way.len() == MOST_UNDER_WAY
                {
                    self.settle(host);
                }
            }
        }
        if !is_async {
            self.waited(&call.caller, host);
        }
        Ok(status)
    }

    /// Warns of data that may reach the host, and is not in the record.
    fn miss(&mut self, call: &Call, how: &str, to: Option<Rows>) {
        self.transfers.missed_bytes += to.map_or(1, |to| to.extent.iter().product());
        let what =
            format!("warpdiff does not follow `{}`{how}, so that data is not compared", call.name);
        let warning = call.fault(Kind::Unsupported, what);
        if !self.outcome.warnings.contains(&warning) {
            self.outcome.warnings.push(warning);
        }
    }

    pub(super) fn has_copies_under_way(&self) -> bool {
        !self.transfers.under_way.is_empty()
    }

    /// Takes down the copies that were under way, now that the GPU has done them.
    pub(super) fn finish_copies(&mut self, host: &mut dyn Host) {
        for ([to, from], caller) in std::mem::take(&mut self.transfers.under_way) {
            self.note_libraries(host);
            for (to, from) in to.each().zip(from.each()) {
                let Ok(bytes) = host.bytes(to.start, (to.end - to.start) as usize) else { break };
                self.recorder.copied((to.start, from.start), &bytes, caller.place(), &mut Unread);
            }
        }
    }

    /// A program whose work is all in a library has no launch of its own to show for its data.
    fn note_libraries(&mut self, host: &mut dyn Host) {
        if std::mem::replace(&mut self.transfers.has_sought_libraries, true) {
            return;
        }
        let Some((lowered, _)) =
            LIBRARIES.into_iter().find(|(_, function)| host.symbol(function).is_some())
        else {
            return;
        };
        let what = format!(
            "what {lowered} launches and copies is not seen, only what the program then copies to the host"
        );
        self.outcome.warnings.push(Fault::new(Kind::Unsupported, what));
        if !self.transfers.has_launched {
            let start = LaunchStart {
                lowered,
                image: &[],
                grid: [0; 3],
                block: [0; 3],
                shared: 0,
                args: &[],
                place: None,
            };
            self.recorder.before_launch(start, &mut Unread);
            self.recorder.after_launch(Ended::Well, &mut Unread);
        }
    }

    /// The vendor's runtime closes in an exit handler that it adds when it starts. A later one runs before that.
    pub(super) fn finish_before_exit(&mut self, host: &mut dyn Host) {
        if !std::mem::replace(&mut self.transfers.has_exit_handler, true) {
            self.recording(host).1.invoke("warpdiff_add_exit_handler", &[]);
        }
    }
}
