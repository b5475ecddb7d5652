//! A module of PTX that is ready to run.

use crate::link::{Globals, Linker, Program};
use crate::run::RunningBlock;
use crate::state::Block;
use crate::state::stack::LOCAL_LIMIT;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use warpdiff_hal::trace::{Log, Site};
use warpdiff_hal::{Architecture, Fault, Kind, Place, PtxasOptions, Side};
use warpdiff_image::Unreadable;
use warpdiff_image::ptx::{Function, Location, Module, Operand, Space, VariableRef};
use warpdiff_simt::{
    Approximations, Buffer, Completion, Incident, Launch, MODULE_BASE, Memory, Rules, run_grid,
};

/// A parsed module. Each kernel is decoded when it is first launched.
pub struct Executable {
    module: Module,
    globals: Globals,
    architecture: Architecture,
    ptxas: PtxasOptions,
    linked: Mutex<Linked>,
}

#[derive(Default)]
struct Linked {
    programs: HashMap<u32, Arc<Program>>,
    approximations: Approximations,
    lines: HashMap<u32, Vec<Location>>,
}

impl Executable {
    /// Reads PTX, which `ptxas` would compile for `architecture` with these options.
    pub fn load(
        ptx: &[u8],
        ptxas: PtxasOptions,
        architecture: Architecture,
    ) -> Result<Self, Unreadable> {
        Self::load_at(ptx, ptxas, architecture, MODULE_BASE)
    }

    /// The same, with its variables in the 16 GiB from `address`.
    pub fn load_at(
        ptx: &[u8],
        ptxas: PtxasOptions,
        architecture: Architecture,
        address: u64,
    ) -> Result<Self, Unreadable> {
        let module = Module::parse(ptx)?;
        if module.address_bits != 64 {
            return Err(Unreadable::because("the PTX needs `.address_size 64`"));
        }
        let ptxas = PtxasOptions { optimizes: ptxas.optimizes && !module.debug, ..ptxas };
        Ok(Self {
            globals: Globals::of(&module, address)?,
            module,
            architecture,
            ptxas,
            linked: Mutex::default(),
        })
    }

    /// What the PTX declares.
    pub fn module(&self) -> &Module {
        &self.module
    }

    /// Adds the module's variables to `memory`, with their first values.
    pub fn map(&self, memory: &mut Memory) -> Result<(), Fault> {
        for (variable, address) in self.module.variables.iter().zip(&self.globals.0) {
            let Some(address) = *address else { continue };
            let (name, size) =
                (&warpdiff_image::variable_name(&variable.name), variable.size() as usize);
            let (element, read_only) =
                (variable.element.bytes() as usize, variable.space == Space::Const);
            memory
                .allocate_at(address, Buffer { name, size, element, read_only, tracked: false })?;
            if !variable.initial.is_empty() {
                memory.write(address, &self.globals.initial(&self.module, variable)?)?;
            }
        }
        Ok(())
    }

    /// The address of a variable in global or constant memory, by its lowered name.
    pub fn variable(&self, name: &str) -> Option<u64> {
        match *self.module.named(name)? {
            Operand::Variable(VariableRef::Module(index), _) => self.globals.0[index as usize],
            _ => None,
        }
    }

    /// Has kernels look for a variable at another address, where the caller provides it.
    pub fn relocate(&mut self, name: &str, address: u64) {
        if let Some(&Operand::Variable(VariableRef::Module(index), _)) = self.module.named(name) {
            self.globals.0[index as usize] = Some(address);
            self.linked().programs.clear();
        }
    }

    fn linked(&self) -> MutexGuard<'_, Linked> {
        self.linked.lock().expect("no panic holds the lock")
    }

    fn kernel(&self, name: &str) -> Option<(u32, &Function)> {
        let &Operand::Function(index) = self.module.named(name)? else { return None };
        Some((index, &self.module.functions[index as usize])).filter(|(_, found)| found.is_kernel)
    }

    fn program(&self, kernel: u32) -> Result<Arc<Program>, Unreadable> {
        let Linked { programs, approximations, lines } = &mut *self.linked();
        if let Some(program) = programs.get(&kernel) {
            return Ok(program.clone());
        }
        let Self { module, globals, architecture, ptxas, .. } = self;
        let mut linker = Linker {
            module,
            globals,
            architecture: *architecture,
            ptxas: *ptxas,
            approximations,
            lines,
        };
        let program = Arc::new(linker.link(kernel)?);
        Ok(programs.entry(kernel).or_insert(program).clone())
    }

    /// The instructions, in any kernel, that would end a launch as unsupported.
    pub fn unsupported(&self) -> Result<Vec<String>, Unreadable> {
        let mut all = std::collections::BTreeSet::new();
        for (index, _) in (0..).zip(&self.module.functions).filter(|(_, found)| found.is_kernel) {
            all.extend(self.program(index)?.unsupported.iter().cloned());
        }
        Ok(all.into_iter().collect())
    }

    /// Runs the kernel with this lowered name, if there is one, on the bytes of its arguments.
    pub fn launch(
        &self,
        name: &str,
        launch: &Launch,
        arguments: &[Vec<u8>],
        memory: &Memory,
    ) -> Option<Completion> {
        let (index, kernel) = self.kernel(name)?;
        let run = || {
            let program = self.program(index).map_err(|why| Incident::new(Kind::Compile, why.0))?;
            self.admit(kernel, &program, launch)?;
            let parameters = lay_out(&program, arguments)?;
            let (rules, variables) = (
                Rules::new(launch, Side::Cuda, 32, false),
                program.shared.with_dynamic(launch.shared),
            );
            Ok(run_grid(launch, memory, || {
                let mut common = warpdiff_simt::Block::new(
                    launch,
                    rules,
                    (program.shared.dynamic + launch.shared) as usize,
                );
                common.shared_variables = variables.clone();
                RunningBlock::new(&program, Block::new(common, memory, &parameters))
            }))
        };
        let completion = run().unwrap_or_else(|refusal: Incident| refusal.into());
        memory.trace.iter().for_each(|trace| self.spell_out(&mut trace.log()));
        Some(completion)
    }

    /// Adds the operands to the mnemonics of a traced launch, where ptxas has left the instruction
    /// as the PTX has it.
    fn spell_out(&self, Log { sites, current_sites, .. }: &mut Log) {
        for &at in current_sites.values() {
            let Site { instruction, code, .. } = &mut sites[at as usize];
            let rest = self.module.text.get(*code as usize..).unwrap_or_default();
            let words = rest.split(';').next().unwrap_or_default().split_whitespace();
            let words = Vec::from_iter(words.skip_while(|word| word.starts_with('@')));
            if words.first() == Some(&&**instruction) {
                *instruction = words.join(" ");
            }
        }
    }

    /// Refuses a launch that the GPU would refuse, or that needs what is not simulated.
    fn admit(&self, kernel: &Function, program: &Program, launch: &Launch) -> Result<(), Incident> {
        let refuse = |kind, why: String| Err(Incident::new(kind, why));
        if kernel.directive("explicitcluster").or(kernel.directive("reqnctapercluster")).is_some() {
            return refuse(
                Kind::Unsupported,
                "clusters of blocks are not implemented in the simulator".into(),
            );
        }
        if let Some(required) = kernel.directive("reqntid") {
            let required = [0, 1, 2].map(|axis| required.get(axis).copied().unwrap_or(1));
            if required != launch.block.map(u64::from) {
                return refuse(
                    Kind::Resource,
                    format!(
                        "the block is {:?}, but the kernel requires {required:?}",
                        launch.block
                    ),
                );
            }
        }
        let most = kernel
            .directive("maxntid")
            .map_or(1024, |sizes| sizes.iter().copied().fold(1, u64::saturating_mul).min(1024));
        if !(1..=most).contains(&(launch.threads() as u64)) {
            return refuse(
                Kind::Resource,
                format!("a block has {} threads, and may have from 1 to {most}", launch.threads()),
            );
        }
        let (shared, limit) =
            (u64::from(program.shared.total(launch.shared)), self.architecture.shared_limit);
        if shared > limit {
            return refuse(
                Kind::Resource,
                format!("a block needs {shared} bytes of shared memory, and may have {limit}"),
            );
        }
        if program.kernel.frame.size > LOCAL_LIMIT as u64 {
            let size = program.kernel.frame.size;
            return refuse(
                Kind::Resource,
                format!("a thread needs {size} bytes of local memory, and may have {LOCAL_LIMIT}"),
            );
        }
        Ok(())
    }

    /// A site's own line, and then that of each call that it was inlined through. Empty for PTX that
    /// has no line information.
    pub fn places(&self, site: u32) -> Vec<Place> {
        let linked = self.linked();
        let locations = linked.lines.get(&site).into_iter().flatten();
        let place = |at: &Location| {
            Some(Place { file: self.module.files.get(&at.file)?.into(), line: at.line })
        };
        locations.filter_map(place).collect()
    }

    /// A site's line in the PTX itself.
    pub fn line(&self, site: u32) -> u32 {
        self.module.line_of(site as usize) as u32
    }

    /// What has run so far whose bits may not be the GPU's.
    pub fn approximations(&self) -> Vec<String> {
        self.linked().approximations.used()
    }
}

/// The arguments, one after the other as the kernel's parameters are.
fn lay_out(program: &Program, arguments: &[Vec<u8>]) -> Result<Vec<u8>, Incident> {
    let sizes = Vec::from_iter(program.parameters.iter().map(|range| range.len()));
    if !arguments.iter().map(Vec::len).eq(sizes.iter().copied()) {
        return Err(Incident::new(
            Kind::Spec,
            format!("the kernel takes arguments of {sizes:?} bytes"),
        ));
    }
    let mut bytes = vec![0; program.parameters.last().map_or(0, |last| last.end)];
    for (range, argument) in program.parameters.iter().zip(arguments) {
        bytes[range.clone()].copy_from_slice(argument);
    }
    Ok(bytes)
}
