//! Telling what an address belongs to.

use crate::layout::{GLOBAL_GAP_AFTER, PlacedVariable, SHARED_GAP_AFTER, SHARED_GAP_BEFORE};
use crate::run::dlopen::{LoadedKernel, LoadedModule};
use std::ops::Range;
use warpdiff_hal::arena::Region;
use warpdiff_hal::{Fault, Role};
use warpdiff_simt::{Buffer, History, Location, Memory, MemoryView, Space};

/// How many freed buffers a message can still name.
const REMEMBERED: usize = 64;

/// The buffers and the module's variables, from the first launch to the last.
pub(in crate::run) struct WatchedBuffers {
    /// The live ones come first.
    buffers: Vec<WatchedBuffer>,
    /// Their shadows, at their addresses. The bytes themselves stay where the module has them.
    pub shadows: Memory,
}

/// See [`Object`].
struct WatchedBuffer {
    name: String,
    bytes: Range<usize>,
    span: Range<usize>,
    element: usize,
    is_freed: bool,
}

impl WatchedBuffers {
    /// The module's variables alone.
    pub fn new(module: &LoadedModule) -> Result<Self, Fault> {
        let mut shadows = Memory::default();
        for PlacedVariable { name, offset, size, .. } in &module.map.globals {
            let shadow = Buffer { name, size: *size, element: 1, read_only: false, tracked: false };
            shadows
                .allocate_at(module.data_origin().wrapping_offset(*offset).addr() as u64, shadow)?;
        }
        Ok(Self { buffers: Vec::new(), shadows })
    }

    /// Those, and the regions of an arena that is at `base`.
    pub fn of_arena(module: &LoadedModule, base: usize, regions: &[Region]) -> Result<Self, Fault> {
        let mut all = Self::new(module)?;
        for Region { buffer, bytes, span, initialized, .. } in regions {
            let shadow = Buffer {
                name: &buffer.name,
                size: bytes.len(),
                element: buffer.dtype.size(),
                read_only: buffer.role == Role::In,
                tracked: !initialized,
            };
            all.add(base + bytes.start, shadow, base + span.start..base + span.end)?;
        }
        Ok(all)
    }

    /// Watches a buffer. A stray access within `span` harms nothing.
    pub fn add(&mut self, address: usize, buffer: Buffer, span: Range<usize>) -> Result<(), Fault> {
        self.shadows.allocate_at(address as u64, buffer)?;
        let (name, bytes) = (buffer.name.to_owned(), address..address + buffer.size);
        let element = buffer.element;
        let live = self.buffers.partition_point(|other| !other.is_freed);
        self.buffers.insert(live, WatchedBuffer { name, bytes, span, element, is_freed: false });
        Ok(())
    }

    /// Makes each access to a buffer a fault that ends the launch.
    pub fn free(&mut self, address: usize) -> Result<(), Fault> {
        self.shadows.free(address as u64)?;
        self.shadows.forget_freed();
        let live = self.buffers.partition_point(|other| !other.is_freed);
        if let Some(index) = self.buffers[..live].iter().position(|it| it.bytes.start == address) {
            let freed = &mut self.buffers[index];
            (freed.is_freed, freed.bytes.end) = (true, address);
            self.buffers[index..live].rotate_left(1);
            self.buffers.truncate(live + REMEMBERED);
        }
        Ok(())
    }

    pub fn forget_freed(&mut self) {
        self.buffers.retain(|buffer| !buffer.is_freed);
    }

    /// That of the buffer or variable which starts at this address.
    fn storage(&self, address: usize) -> Storage<'_> {
        let allocation = self.shadows.nearest(address as u64).map(|(allocation, _)| allocation);
        Storage::Global {
            history: allocation.and_then(|allocation| allocation.history()),
            unwritten: allocation.and_then(|allocation| allocation.window().undefined),
        }
    }
}

/// A buffer or variable of the user's.
pub(super) struct Object<'a> {
    pub name: &'a str,
    pub bytes: Range<usize>,
    /// Its bytes and the unused ones around it, where a stray access harms nothing.
    pub span: Range<usize>,
    /// The size of a buffer's elements. It is not known for a variable, or for mere bytes.
    pub element: Option<usize>,
    pub storage: Storage<'a>,
}

#[derive(Clone, Copy)]
pub(super) enum Storage<'a> {
    /// An `in` buffer has no history, and what starts with data has nothing unwritten.
    Global { history: Option<&'a History>, unwritten: Option<MemoryView<'a>> },
    /// `offset` is where it would start if the shared variables had no gaps between them.
    Shared { offset: usize },
    /// It has no bytes left.
    Freed,
}

/// Everything that one OS thread's kernels may touch.
pub(in crate::run) struct AddressSpace<'a> {
    /// The buffers, then the shared variables, then the others.
    pub(super) objects: Vec<Object<'a>>,
    buffers: usize,
    /// From the first of the buffers' addresses to the last.
    hull: Range<usize>,
    /// `threadIdx` and its kin.
    builtins: Vec<Range<usize>>,
    /// The library, the arguments, and what the scheduler lets a module read.
    pub permitted: Vec<Range<usize>>,
    /// The size of all the shared variables.
    pub shared_size: usize,
    pub allocates: bool,
}

/// Where a block's dynamic shared memory is.
pub(in crate::run) struct DynamicShared {
    pub bytes: Range<usize>,
    pub span: Range<usize>,
}

/// What an address belongs to.
pub(super) enum Owner {
    /// An index into [`AddressSpace::objects`]. The address is in its span.
    Object(usize),
    Runtime,
    Nothing,
}

impl<'a> AddressSpace<'a> {
    /// As the calling OS thread sees it.
    pub fn new(
        module: &'a LoadedModule,
        kernel: &'a LoadedKernel,
        buffers: &'a WatchedBuffers,
        dynamic: DynamicShared,
    ) -> Self {
        let object = |buffer: &'a WatchedBuffer| Object {
            name: &buffer.name,
            bytes: buffer.bytes.clone(),
            span: buffer.span.clone(),
            element: Some(buffer.element).filter(|&size| size > 1),
            storage: if buffer.is_freed {
                Storage::Freed
            } else {
                buffers.storage(buffer.bytes.start)
            },
        };
        let mut objects: Vec<_> = buffers.buffers.iter().map(object).collect();
        let spans = objects.iter().map(|object| object.span.clone());
        let hull = spans.reduce(|all, one| all.start.min(one.start)..all.end.max(one.end));

        let from = |origin: *mut u8, range: &Range<isize>| {
            origin.wrapping_offset(range.start).addr()..origin.wrapping_offset(range.end).addr()
        };
        let bytes_of = |origin, variable: &PlacedVariable| {
            from(origin, &(variable.offset..variable.offset + variable.size as isize))
        };
        let (local, data) = (module.thread_local_origin(), module.data_origin());
        let mut shared_size = 0;
        let mut add_shared = |name, bytes: Range<usize>, span| {
            let storage = Storage::Shared { offset: shared_size };
            shared_size += bytes.len().next_multiple_of(16);
            objects.push(Object { name, bytes, span, element: None, storage });
        };
        for variable in &kernel.shared.variables {
            let bytes = bytes_of(local, variable);
            // The gap before one variable may be the end of the gap after another.
            let after = SHARED_GAP_AFTER - SHARED_GAP_BEFORE;
            add_shared(
                &*variable.name,
                bytes.clone(),
                bytes.start - SHARED_GAP_BEFORE..bytes.end + after,
            );
        }
        add_shared(
            kernel.shared.dynamic.as_deref().unwrap_or("dynamic"),
            dynamic.bytes,
            dynamic.span,
        );
        for variable in &module.map.globals {
            let bytes = bytes_of(data, variable);
            let span = bytes.start..bytes.end + GLOBAL_GAP_AFTER;
            let storage = buffers.storage(bytes.start);
            objects.push(Object { name: &variable.name, bytes, span, element: None, storage });
        }
        Self {
            objects,
            buffers: buffers.buffers.len(),
            hull: hull.unwrap_or_default(),
            builtins: module.map.builtins.iter().map(|range| from(local, range)).collect(),
            permitted: vec![from(data, &module.map.extent)],
            shared_size,
            allocates: module.map.allocates,
        }
    }

    /// A byte that a race is in, in words.
    pub fn describe(&self, space: Space, address: u64) -> Location {
        let found = self.objects.iter().find_map(|object| {
            let start = match (space, object.storage) {
                (Space::Shared, Storage::Shared { offset }) => offset,
                (Space::Global, Storage::Global { .. }) => object.bytes.start,
                _ => return None,
            };
            let at = (address as usize).checked_sub(start).filter(|&at| at < object.bytes.len())?;
            Some((object, object.bytes.start + at))
        });
        let (object, address) = found.expect("only accesses within bounds are judged");
        Location { text: object.part(address), buffer: Some(object.name.to_owned()) }
    }

    #[inline]
    pub(super) fn owner(&self, address: usize) -> Owner {
        let holds = |range: &Range<usize>| address.wrapping_sub(range.start) < range.len();
        let (buffers, variables) = self.objects.split_at(self.buffers);
        let among = |objects: &[Object]| objects.iter().position(|object| holds(&object.span));
        if let Some(index) = holds(&self.hull).then(|| among(buffers)).flatten() {
            return Owner::Object(index);
        }
        if self.builtins.iter().any(holds) {
            return Owner::Runtime;
        }
        match among(variables) {
            Some(index) => Owner::Object(self.buffers + index),
            None if self.permitted.iter().any(holds) => Owner::Runtime,
            None => Owner::Nothing,
        }
    }
}
