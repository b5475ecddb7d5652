//! `<<<>>>`, and the calls that launch a kernel.

use super::modules::Function;
use super::work::{Action, Work};
use super::{Code, Error, Reply, put_word, read_words, require, unsupported};
use crate::context::Launch;
use crate::record::Ended;
use crate::{Call, Host, Runtime};
use warpdiff_hal::{Kind, Side};
use warpdiff_image::{code_object, ptx};

/// How much of the device a launch asks for, and where.
#[derive(Clone, Copy, Debug)]
pub(super) struct Shape {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared: u64,
    stream: u64,
    pub is_cooperative: bool,
}

impl Shape {
    /// From the words of two `dim3`s.
    fn new([grid, grid_z, block, block_z]: [u64; 4], shared: u64, stream: u64) -> Self {
        let sizes = |xy: u64, z: u64| [xy as u32, (xy >> 32) as u32, z as u32];
        let (grid, block) = (sizes(grid, grid_z), sizes(block, block_z));
        Self { grid, block, shared, stream, is_cooperative: false }
    }

    fn of_sizes(sizes: [u64; 6], shared: u64, stream: u64) -> Self {
        let [grid, block] =
            [0, 3].map(|first| std::array::from_fn(|axis| sizes[first + axis] as u32));
        Self { grid, block, shared, stream, is_cooperative: false }
    }
}

/// A thread's launches by `<<<>>>` that have begun.
#[derive(Default)]
pub(super) struct Configurations {
    /// The arguments of one launch may make another.
    pushed: Vec<Shape>,
    /// Whether the next launch is the compiler's own, which drops its return value.
    was_popped: bool,
}

/// Where a launch's arguments are.
#[derive(Clone, Copy)]
struct Arguments {
    /// An array of pointers to them.
    pointers: u64,
    /// Or else a list of options, of which one is a buffer with them all.
    extra: u64,
}

impl Runtime {
    pub(super) fn push_configuration(&mut self, call: &Call) -> Reply {
        let [sizes @ .., shared, stream] = call.args::<6>();
        let own = self.settings.configurations.entry(call.thread).or_default();
        own.pushed.push(Shape::new(sizes, shared, stream));
        Ok(())
    }

    pub(super) fn pop_configuration(&mut self, call: &Call, host: &mut dyn Host) -> Reply {
        let [grid, block, shared, stream] = call.args();
        let own = self.settings.configurations.entry(call.thread).or_default();
        let Some(shape) = own.pushed.pop() else {
            let what =
                "a kernel is called as a plain function, with no `<<<…>>>`, and does not run";
            self.report(call.fault(Kind::Resource, what));
            return Err(Code::MissingConfiguration.into());
        };
        own.was_popped = true;
        host.write(grid, shape.grid.map(u32::to_le_bytes).as_flattened())?;
        host.write(block, shape.block.map(u32::to_le_bytes).as_flattened())?;
        put_word(host, shared, shape.shared)?;
        put_word(host, stream, shape.stream)
    }

    /// `cudaLaunchKernel` and `cudaLaunchCooperativeKernel`.
    pub(super) fn launch_kernel(
        &mut self,
        call: &Call,
        is_cooperative: bool,
        host: &mut dyn Host,
    ) -> Reply {
        let [key, sizes @ .., pointers, shared, stream] = call.args::<8>();
        let shape = Shape { is_cooperative, ..Shape::new(sizes, shared, stream) };
        self.launch(call, key, shape, Arguments { pointers, extra: 0 }, host)
    }

    /// `hipExtLaunchKernel`.
    pub(super) fn launch_between_events(&mut self, call: &Call, host: &mut dyn Host) -> Reply {
        let [.., stream, start, stop, _flags] = call.args::<11>();
        self.record_event_in(call, stream, start, host)?;
        self.launch_kernel(call, false, host)?;
        self.record_event_in(call, stream, stop, host)
    }

    /// `hipExtModuleLaunchKernel`, whose grid is in threads.
    pub(super) fn launch_threads(&mut self, call: &Call, host: &mut dyn Host) -> Reply {
        let [key, mut sizes @ .., shared, stream, pointers, extra, start, stop, _flags] =
            call.args::<14>();
        for axis in 0..3 {
            let (threads, block) = (sizes[axis], sizes[3 + axis].max(1));
            if !threads.is_multiple_of(block) {
                return Err(unsupported(call, "with a last block that is not full"));
            }
            sizes[axis] = threads / block;
        }
        self.record_event_in(call, stream, start, host)?;
        self.launch(
            call,
            key,
            Shape::of_sizes(sizes, shared, stream),
            Arguments { pointers, extra },
            host,
        )?;
        self.record_event_in(call, stream, stop, host)
    }

    /// Records one of the events that those two take, unless it is null.
    fn record_event_in(
        &mut self,
        call: &Call,
        stream: u64,
        event: u64,
        host: &mut dyn Host,
    ) -> Reply {
        // Their last argument can let a launch overtake others in its stream.
        if call.words.last() != Some(&0) {
            return Err(unsupported(call, "with flags"));
        }
        let call = Call { name: "hipEventRecord", words: vec![event, stream], ..call.clone() };
        (event != 0).then(|| self.order_call(call.stem(), &call, host)).flatten().unwrap_or(Ok(()))
    }

    /// `cuLaunchKernel`, `hipModuleLaunchKernel` and their cooperative forms.
    pub(super) fn launch_function(
        &mut self,
        call: &Call,
        is_cooperative: bool,
        host: &mut dyn Host,
    ) -> Reply {
        let [key, sizes @ .., shared, stream, pointers, extra] = call.args::<11>();
        let shape = Shape { is_cooperative, ..Shape::of_sizes(sizes, shared, stream) };
        self.launch(call, key, shape, Arguments { pointers, extra }, host)
    }

    /// `cudaLaunchKernelExC` and `cuLaunchKernelEx`. Both have their configuration laid out alike.
    pub(super) fn launch_configured(&mut self, call: &Call, host: &mut dyn Host) -> Reply {
        /// The size of an attribute, and the ids of some.
        const ATTRIBUTE: u64 = 72;
        const COOPERATIVE: u32 = 2;
        const CLUSTER: u32 = 4;
        /// These can change only when a kernel starts, or how fast it runs.
        const HINTS: [u32; 9] = [0, 1, 3, 5, 6, 8, 9, 10, 14];

        let [configuration, key, pointers, extra] = call.args();
        let [sizes @ .., shared, stream, attributes, count] = read_words::<7>(host, configuration)?;
        let sizes = std::array::from_fn(|index| sizes[index / 2] >> (index % 2 * 32));
        // The driver's size of shared memory is an `int`, and has padding after it.
        let mut shape = Shape::of_sizes(sizes, (shared as u32).into(), stream);
        for index in 0..u64::from(count as u32) {
            let [id, value, next] = read_words(host, attributes + index * ATTRIBUTE)?;
            match id as u32 {
                COOPERATIVE => shape.is_cooperative = value as u32 != 0,
                CLUSTER if [value as u32, (value >> 32) as u32, next as u32] == [1; 3] => {}
                CLUSTER => return Err(unsupported(call, "with clusters of blocks")),
                id if HINTS.contains(&id) => {}
                id => return Err(unsupported(call, format_args!("with attribute {id}"))),
            }
        }
        self.launch(call, key, shape, Arguments { pointers, extra }, host)
    }

    fn launch(
        &mut self,
        call: &Call,
        key: u64,
        shape: Shape,
        arguments: Arguments,
        host: &mut dyn Host,
    ) -> Reply {
        let own = self.settings.configurations.entry(call.thread).or_default();
        let is_returned = !std::mem::take(&mut own.was_popped);
        let refuse = |runtime: &mut Self, error, what: &str| match error {
            Error::Code(code) => {
                let fault =
                    call.fault(Kind::UndefinedBehavior, format!("a launch was refused: {what}"));
                runtime.refuse(call, code, fault, None)
            }
            other => other,
        };
        let function = match self.function(call, key, host) {
            Err(Error::Code(_)) if call.stem().starts_with("Module") => {
                Err(Code::InvalidHandle.into())
            }
            found => found,
        };
        let function = function.map_err(|error| refuse(self, error, "it names no kernel"))?;
        let name = &function.kernel.name;
        let stream = self.stream(call, shape.stream);
        let stream = stream
            .map_err(|error| refuse(self, error, &format!("`{name}` has no valid stream")))?;
        let arguments = self.read_arguments(call, &function, arguments, host);
        let arguments = arguments
            .map_err(|error| refuse(self, error, &format!("`{name}` lacks its arguments")))?;

        let Shape { grid, block, is_cooperative, .. } = shape;
        let (module, kernel, shared) =
            (function.module, function.kernel.clone(), shape.shared as u32);
        let launch = Launch { module, kernel, grid, block, shared, arguments, is_cooperative };
        let image = self.modules.by_handle[&function.handle].image.clone();
        if let Some((code, why)) = self.refusal(call.library, &function, &shape)? {
            self.record_start(call, &launch, &image);
            self.record_end(Ended::Refused);
            let fault =
                call.fault(Kind::Resource, format!("the launch of `{name}` was refused: {why}"));
            return Err(self.refuse(
                call,
                code,
                fault,
                is_returned.then_some(&function.kernel.lowered),
            ));
        }
        self.note_retry(call, &function.kernel.lowered);
        let work = Work::new(call, Action::Launch { launch, image });
        Ok(self.enqueue(stream, work, host)?)
    }

    fn read_arguments(
        &self,
        call: &Call,
        function: &Function,
        from: Arguments,
        host: &mut dyn Host,
    ) -> Result<Vec<Vec<u8>>, Error> {
        /// The option in `extra` that gives the buffer.
        const BUFFER: u64 = 1;
        let parameters = &function.kernel.parameters;
        let addresses = if from.extra == 0 {
            let pointers = host.bytes(from.pointers, 8 * parameters.len())?;
            pointers.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect()
        } else {
            let options = read_words::<4>(host, from.extra)?;
            let buffer = options.as_chunks::<2>().0.iter().find(|[option, _]| *option == BUFFER);
            require(from.pointers == 0, Code::InvalidValue)?;
            let [_, buffer] = buffer.ok_or(Code::InvalidValue)?;
            let offsets =
                self.offsets(function).ok_or_else(|| unsupported(call, "with `extra` here"))?;
            Vec::from_iter(offsets.into_iter().map(|offset| buffer + offset))
        };
        let each = addresses.into_iter().zip(parameters);
        Ok(each.map(|(at, parameter)| host.bytes(at, parameter.size)).collect::<Result<_, _>>()?)
    }

    /// Where each of a kernel's parameters is among them all.
    fn offsets(&self, function: &Function) -> Option<Vec<u64>> {
        let (image, lowered) = (self.context.image(function.module)?, &function.kernel.lowered);
        if self.side() == Side::Hip {
            let kernel = code_object::kernels(image)
                .ok()?
                .into_iter()
                .find(|found| found.name == *lowered)?;
            return Some(kernel.parameters().map(|parameter| parameter.offset as u64).collect());
        }
        let module = ptx::Module::parse(image).ok()?;
        let kernel = module.functions.iter().find(|found| found.name == *lowered)?;
        let offsets = kernel.parameters.iter().scan(0u64, |end, parameter| {
            let start = end.next_multiple_of(parameter.align);
            *end = start + parameter.size();
            Some(start)
        });
        Some(offsets.collect())
    }
}
