//! One launch of a kernel that Triton has compiled, on another program's tensors.

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use std::ops::Range;
use warpdiff_hal::{Buffer, Fault, Kernel, Module, PtxasOptions, Role};
use warpdiff_image::{Unreadable, code_object, cubin, ptx};
use warpdiff_numerics::{Dtype, Tolerance};
use warpdiff_suite::Launch;

/// What Triton says of a kernel that it has compiled.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TritonKernel {
    /// Its name in the image.
    pub name: String,
    /// What the image is.
    pub stage: TritonStage,
    /// `Triton 3.9.0`.
    pub compiler: String,
    /// The options that Triton gives ptxas.
    pub ptxas: String,
    /// Bytes of dynamic shared memory.
    pub shared: u64,
}

/// A stage of Triton's output, by Triton's name for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs)]
pub enum TritonStage {
    Ptx,
    Cubin,
    Hsaco,
}

impl TritonKernel {
    /// The module that has this kernel alone.
    pub fn module(&self, image: &[u8]) -> Result<Module, Fault> {
        let kernels = match self.stage {
            TritonStage::Ptx => ptx::Module::parse(image)?.kernels(),
            TritonStage::Cubin => Vec::from_iter(cubin::kernel(image, &self.name)?),
            TritonStage::Hsaco => {
                code_object::kernels(image)?.iter().map(|kernel| kernel.to_kernel()).collect()
            }
        };
        let kernel = kernels.into_iter().find(|kernel| kernel.lowered == self.name);
        let missing = || Unreadable(format!("it has no kernel `{}`", self.name));
        Ok(Module {
            image: image.to_vec(),
            kernels: vec![Kernel { name: self.name.clone(), ..kernel.ok_or_else(missing)? }],
            compiler: Some(self.compiler.clone()),
            ptxas: PtxasOptions::parse(&self.ptxas),
            dynamic_shared: self.shared,
            ..Module::default()
        })
    }
}

/// A launch, with its code and its memory.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TritonRun {
    /// What `image` holds.
    pub kernel: TritonKernel,
    /// PTX, a cubin or a code object.
    #[serde(with = "serde_bytes")]
    pub image: Vec<u8>,
    /// Its arguments refer to `storages` by index.
    pub launch: Launch,
    /// All the memory that it may use.
    pub storages: Vec<Storage>,
    /// Whether an emulator's sanitizers look on.
    pub sanitize: bool,
}

/// The memory under one tensor, or under several that share bytes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Storage {
    /// What a message calls it.
    pub name: String,
    /// That of its elements.
    pub dtype: Dtype,
    /// What it holds at first.
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
    /// The bytes that are some tensor's elements, in ascending order.
    pub parts: Vec<Range<usize>>,
}

impl Storage {
    /// It, as one row of elements.
    pub fn buffer(&self) -> Buffer {
        Buffer {
            name: self.name.clone(),
            role: Role::Inout,
            dtype: self.dtype,
            shape: vec![self.bytes.len() / self.dtype.size()],
            tolerance: Tolerance::default(),
            symbol: None,
        }
    }

    /// The runs of bytes that are in none of its parts.
    pub fn gaps(&self) -> impl Iterator<Item = Range<usize>> {
        let starts = [0].into_iter().chain(self.parts.iter().map(|part| part.end));
        let ends = self.parts.iter().map(|part| part.start).chain([self.bytes.len()]);
        starts.zip(ends).map(|(start, end)| start..end).filter(|gap| !gap.is_empty())
    }
}

/// What became of a [`TritonRun`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TritonOutcome {
    /// The bytes of each storage that the kernel changed. `None` unless the kernel ran to its end.
    pub changed: Option<Vec<Option<ByteBuf>>>,
    /// What the sanitizers found, or else why the kernel did not finish.
    pub faults: Vec<Fault>,
    /// See [`warpdiff_hal::Program::warnings`].
    pub warnings: Vec<Fault>,
    /// The start of what the kernel printed.
    pub printed: String,
    /// See [`warpdiff_hal::Program::approximations`].
    pub approximations: Vec<String>,
}

impl From<Fault> for TritonOutcome {
    fn from(fault: Fault) -> Self {
        Self { faults: vec![fault], ..Self::default() }
    }
}
