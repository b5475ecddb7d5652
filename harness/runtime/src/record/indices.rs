//! The indices by which a record's lists refer to each other.

use super::{Contents, Record};

impl Record {
    /// Adds what a later process did.
    pub fn append(&mut self, mut later: Self) {
        later.allocation_indices().for_each(|index| *index += self.allocations.len());
        later.kernel_indices().for_each(|index| *index += self.kernels.len());
        later.image_indices().for_each(|index| *index += self.images.len());
        later.launches.iter_mut().for_each(|launch| launch.number += self.launch_count);
        later.arrivals.iter_mut().for_each(|arrival| arrival.launches_before += self.launch_count);
        self.allocations.extend(later.allocations);
        self.kernels.extend(later.kernels);
        self.images.extend(later.images);
        self.launches.extend(later.launches);
        self.launch_count += later.launch_count;
        self.arrivals.extend(later.arrivals);
        self.unlisted_bytes += later.unlisted_bytes;
        self.untouched.extend(later.untouched);
        self.store.append(later.store);
    }

    /// The record, if each of its indices and lengths is in range. One from a file may not be.
    pub fn checked(mut self) -> Option<Self> {
        const MOST_BYTES: u64 = 1 << 48;
        let lengths = [self.allocations.len(), self.kernels.len(), self.images.len()];
        let has_its_pointers = |launch: &super::Launch| {
            launch.pointers.iter().all(|pointer| {
                let arg = launch.args.get(pointer.parameter);
                arg.is_some_and(|arg| pointer.at.saturating_add(8) <= arg.len())
            })
        };
        let arrived = self.arrivals.iter().map(|arrival| &arrival.contents);
        let is_sound = self.traced().chain(arrived).all(Contents::is_sound)
            && self.arrivals.iter().all(|arrival| arrival.offset < MOST_BYTES)
            && self.launches.iter().all(has_its_pointers)
            && self.launches.iter().all(|launch| launch.number < MOST_BYTES)
            && self.allocation_indices().all(|index| *index < lengths[0])
            && self.kernel_indices().all(|index| *index < lengths[1])
            && self.image_indices().all(|index| *index < lengths[2]);
        is_sound.then_some(self)
    }

    /// All that its launches found and left.
    pub fn traced(&self) -> impl Iterator<Item = &Contents> {
        let buffers = self.launches.iter().flat_map(|launch| launch.buffers.iter().flatten());
        buffers.flat_map(|buffer| buffer.after.iter().chain([&buffer.before]))
    }

    /// Puts the allocations in the order of their `keys`.
    pub(super) fn sort_allocations(&mut self, keys: &[u64]) {
        let mut sorted = Vec::from_iter(0..keys.len());
        sorted.sort_by_key(|&index| keys[index]);
        let mut new = vec![0; keys.len()];
        sorted.iter().enumerate().for_each(|(to, &from)| new[from] = to);
        self.allocations = sorted.iter().map(|&from| self.allocations[from].clone()).collect();
        self.allocation_indices().for_each(|index| *index = new[*index]);
    }

    fn allocation_indices(&mut self) -> impl Iterator<Item = &mut usize> {
        let in_launches = self.launches.iter_mut().flat_map(|launch| {
            let pointers = launch.pointers.iter_mut().map(|pointer| &mut pointer.allocation);
            pointers.chain(launch.buffers.iter_mut().flatten().map(|buffer| &mut buffer.allocation))
        });
        let in_arrivals = self.arrivals.iter_mut().map(|arrival| &mut arrival.allocation);
        in_launches.chain(in_arrivals).chain(&mut self.untouched)
    }

    fn kernel_indices(&mut self) -> impl Iterator<Item = &mut usize> {
        let views = self.arrivals.iter_mut().flat_map(|arrival| &mut arrival.views);
        let launches = self.launches.iter_mut().map(|launch| &mut launch.kernel);
        launches.chain(views.map(|view| &mut view.kernel))
    }

    fn image_indices(&mut self) -> impl Iterator<Item = &mut usize> {
        self.kernels.iter_mut().filter_map(|kernel| kernel.image.as_mut())
    }
}
