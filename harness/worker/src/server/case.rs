//! Running one case: from its recipe to its outputs and faults.

use super::host::{self, HostLibrary, Returned};
use super::stdio::Printed;
use super::{call, checks};
use crate::protocol::{CaseRequest, Job, Outcome, Stage};
use crate::{Platform, pack};
use indexmap::IndexMap;
use std::borrow::Cow;
use std::sync::Arc;
use warpdiff_hal::arena::{Arena, Poison};
use warpdiff_hal::{
    Buffer, Cache, Device, DeviceInfo, Fault, Kind, PackedLaunch, Program, Role, RunOptions,
};
use warpdiff_numerics::{Digest, Tensor};
use warpdiff_suite::{Launch, Params, Recipe};

/// A job on a device.
pub struct LoadedJob {
    pub(super) job: Arc<Job>,
    pub(super) device: DeviceInfo,
    pub(super) program: Box<dyn Program>,
    host: Option<HostLibrary>,
}

/// A tensor for some of a case's buffers, by their index.
pub(super) type Contents = Vec<Option<Tensor>>;

/// A case that is under way.
pub(super) struct Case<'a> {
    pub loaded: &'a mut LoadedJob,
    pub enter: &'a mut dyn FnMut(Stage),
    pub outcome: &'a mut Outcome,
    recipe: &'a Recipe,
    pub buffers: Vec<Buffer>,
    pub inputs: Contents,
    scalars: Params,
    /// The kind and buffer of each finding that was allowed.
    silenced: Vec<(Kind, Option<String>)>,
    /// Which buffers the last run was seen to leave with their data, so that it need not be copied.
    intact: Vec<bool>,
}

impl LoadedJob {
    pub fn new(
        platform: &Platform,
        device: &dyn Device,
        job: Arc<Job>,
        cache: &Cache,
    ) -> Result<Self, Fault> {
        let host = job.host_library.as_ref().map(|image| HostLibrary::load(image)).transpose()?;
        let program = match job.has_calls() {
            true => call::load(platform, device, &job, cache)?,
            false => device.load(&job.module)?,
        };
        Ok(Self { device: device.info().clone(), program, host, job })
    }

    /// Runs a case, telling `enter` of each change of stage.
    pub fn run(
        &mut self,
        request: &CaseRequest,
        enter: &mut dyn FnMut(Stage),
        printed: &mut Printed,
    ) -> Outcome {
        let mut outcome = Outcome::default();
        let result = Case::new(self, enter, &mut outcome, &request.recipe).and_then(|mut case| {
            case.outcome.inputs = Some(digest_and_convert(&case.buffers, &mut case.inputs));
            match &request.trial {
                _ if case.loaded.job.target.is_oracle() => case.run_oracle(request),
                _ if !case.loaded.job.module.probes.is_empty() => case.cover(request.sanitize),
                Some(trial) => case.trial(trial, request),
                None => case.run(request, printed),
            }
        });
        outcome.faults.extend(result.err());
        outcome.approximations = self.program.approximations();
        // Of a case that ran to its end, the first run's output is there already.
        let rest = printed.take();
        if outcome.printed.is_empty() {
            outcome.printed = rest;
        }
        outcome
    }
}

/// Gives the inputs' digests, which are the same on every target, and then puts each input in its
/// buffer's own FP8 flavour.
pub(super) fn digest_and_convert<'b>(
    buffers: impl IntoIterator<Item = &'b Buffer>,
    inputs: &mut Contents,
) -> IndexMap<String, Digest> {
    let mut digests = IndexMap::new();
    for (buffer, input) in buffers.into_iter().zip(inputs) {
        let Some(input) = input else { continue };
        if buffer.role != Role::Scratch {
            digests.insert(buffer.name.clone(), Digest::of(&input.bytes));
        }
        convert(buffer, input);
    }
    digests
}

/// Puts an input in its buffer's own FP8 flavour.
pub(super) fn convert(buffer: &Buffer, input: &mut Tensor) {
    if input.dtype != buffer.dtype {
        *input = input.view().convert(buffer.dtype);
    }
}

impl<'a> Case<'a> {
    /// Makes the inputs, in the spec's own FP8 flavours.
    pub fn new(
        loaded: &'a mut LoadedJob,
        enter: &'a mut dyn FnMut(Stage),
        outcome: &'a mut Outcome,
        recipe: &'a Recipe,
    ) -> Result<Self, Fault> {
        let Job { test, target, .. } = &*loaded.job;
        let (buffers, inputs) = (test.buffers(target, recipe)?, test.inputs(target, recipe)?);
        let mut case = Self {
            loaded,
            enter,
            outcome,
            recipe,
            buffers,
            inputs,
            scalars: Params::new(),
            silenced: Vec::new(),
            intact: Vec::new(),
        };

        if let Some(returned) = case.call_host(Stage::Setup, &[])? {
            case.scalars = returned.scalars;
            for (index, tensor) in returned.buffers {
                if let Some(input) = &mut case.inputs[index] {
                    *input = host::cast(&tensor, input.dtype);
                }
            }
        }
        Ok(case)
    }

    /// Goes on with another build of the test, whose buffers have the same dtypes and shapes.
    pub fn switch_to(&mut self, loaded: &'a mut LoadedJob, buffers: Vec<Buffer>) {
        (self.loaded, self.buffers) = (loaded, buffers);
        self.silenced.clear();
    }

    /// The launches as the spec gives them, and as the device takes them.
    pub fn launches(&self, arena: &Arena) -> Result<(Vec<Launch>, Vec<PackedLaunch>), Fault> {
        let Job { test, target, module, .. } = &*self.loaded.job;
        let launches = test.launches(target, self.recipe, &self.scalars)?;
        let packed = pack::launches(&launches, module, arena.regions(), &self.loaded.device)?;
        Ok((launches, packed))
    }

    fn send_inputs(&mut self, request: &CaseRequest) {
        if request.input_data {
            let inputs = self.buffers.iter().zip(&self.inputs);
            let named =
                inputs.filter_map(|(buffer, input)| Some((buffer.name.clone(), input.clone()?)));
            self.outcome.input_data = named.collect();
        }
    }

    /// Gives the oracle's values as the outputs, each rounded to the nearest of its buffer's dtype.
    fn run_oracle(mut self, request: &CaseRequest) -> Result<(), Fault> {
        self.send_inputs(request);
        self.oracle()?;
        for Buffer { name, dtype, .. } in &self.buffers {
            if let Some(truth) = self.outcome.truth.swap_remove(name) {
                self.outcome.outputs.insert(name.clone(), Some(host::cast(&truth, *dtype)));
            }
        }
        Ok(())
    }

    fn run(mut self, request: &CaseRequest, printed: &mut Printed) -> Result<(), Fault> {
        self.send_inputs(request);
        let mut arena = Arena::new(&self.buffers)?;
        let first = self.run_checked(&mut arena, request, printed, None)?.into_owned();
        drop(arena);

        if request.oracle && self.outcome.faults.is_empty() {
            self.oracle()?;
        }
        for (buffer, output) in self.buffers.iter().zip(first) {
            let Some(output) = output else { continue };
            let known = request.knows(&buffer.name, &output.bytes);
            self.outcome.outputs.insert(buffer.name.clone(), (!known).then_some(output));
        }
        Ok(())
    }

    /// Runs the launches with each poison, notes what the checks find, and gives the outputs. Where
    /// they are the `likely` ones, they are not copied.
    pub fn run_checked<'o>(
        &mut self,
        arena: &mut Arena,
        request: &CaseRequest,
        printed: &mut Printed,
        likely: Option<&'o Contents>,
    ) -> Result<Cow<'o, Contents>, Fault> {
        let (_, launches) = self.launches(arena)?;
        let nan = RunOptions { sanitize: request.sanitize, ..RunOptions::default() };
        self.launch_all(arena, &launches, &nan)?;
        let first = match likely.filter(|likely| self.still_holds(arena, likely)) {
            Some(likely) => Cow::Borrowed(likely),
            None => Cow::Owned(self.outputs(arena)?),
        };
        self.outcome.printed += &printed.take();
        // Skip the second run if a sanitizer has located a fault: rerunning faulty code may hang.
        if self.outcome.faults.iter().all(|fault| fault.places.is_empty()) {
            self.launch_all(arena, &launches, &self.rerun(Poison::Finite, 1))?;
            if request.repeat > 0 || !self.still_holds(arena, &first) {
                self.check_steadiness(arena, &launches, &first, request.repeat)?;
            }
        }
        Ok(first)
    }

    /// The options for a run after the first. It has no sanitizers, and runs blocks in another order
    /// as a GPU might. With an allowed race the order stays, or the outputs would differ.
    fn rerun(&self, poison: Poison, schedule: u64) -> RunOptions {
        let racy = self.silenced.iter().any(|(kind, _)| *kind == Kind::Race);
        RunOptions { poison, schedule: if racy { 0 } else { schedule }, ..RunOptions::default() }
    }

    /// Whether the arena holds these same outputs. It usually does, and then they need no copy.
    fn still_holds(&self, arena: &Arena, outputs: &Contents) -> bool {
        let normalizes =
            self.loaded.job.test.host.as_ref().is_some_and(|host| host.normalize.is_some());
        let same = |(index, output): (usize, &Option<Tensor>)| {
            output.as_ref().is_none_or(|output| output.bytes == arena.buffer(index))
        };
        !normalizes && outputs.iter().enumerate().all(same)
    }

    /// Finds out why the second run, which is in the arena, differs from the first, if it does.
    fn check_steadiness(
        &mut self,
        arena: &mut Arena,
        launches: &[PackedLaunch],
        first: &Contents,
        repeat: u32,
    ) -> Result<(), Fault> {
        let second = self.outputs(arena)?;
        let unwritten: Vec<_> = self
            .pairs(first, &second)
            .filter_map(|(buffer, nan, finite)| {
                checks::unwritten(&buffer.name, nan.view(), finite.view())
            })
            .collect();
        let moved = self.difference(first, &second);
        let repeats = if moved.is_some() { repeat.max(2) } else { repeat };
        if !unwritten.is_empty() {
            self.outcome.faults.extend(unwritten);
        } else {
            // Run again with each poison, in other orders. If each poison gives its own result every
            // time, the kernel reads unwritten memory. If not, it races.
            let mut fault = moved.map(|(name, how)| self.unstable(&name, &how, true));
            for (turn, (poison, earlier)) in (1..=u64::from(repeats))
                .zip([(Poison::Nan, first), (Poison::Finite, &second)].into_iter().cycle())
            {
                let schedule = if turn == 2 { 0 } else { turn };
                let again = self.attempt(arena, launches, &self.rerun(poison, schedule))?;
                if let Some((name, how)) = self.difference(earlier, &again) {
                    fault = Some(self.unstable(&name, &how, false));
                    break;
                }
            }
            self.outcome.faults.extend(fault);
        }
        Ok(())
    }

    /// Runs the launches once on fresh memory, and gives the outputs.
    fn attempt(
        &mut self,
        arena: &mut Arena,
        launches: &[PackedLaunch],
        options: &RunOptions,
    ) -> Result<Contents, Fault> {
        self.launch_all(arena, launches, options)?;
        self.outputs(arena)
    }

    /// Runs the launches on fresh memory, and notes what the checks find.
    fn launch_all(
        &mut self,
        arena: &mut Arena,
        launches: &[PackedLaunch],
        options: &RunOptions,
    ) -> Result<(), Fault> {
        let poison = options.poison;
        let data: Vec<_> = self.inputs.iter().map(|input| Some(&*input.as_ref()?.bytes)).collect();
        arena.reset_keeping(&data, poison, &std::mem::take(&mut self.intact));
        (self.enter)(Stage::Kernel);
        let findings = match self.loaded.program.run(arena, launches, options) {
            Ok(mut findings) => {
                findings.extend(checks::guard_bands(arena, poison));
                for (index, buffer) in self.buffers.iter().enumerate() {
                    let change = checks::input_unchanged(arena, index, data[index]);
                    self.intact.push(buffer.role == Role::In && change.is_none());
                    findings.extend(change);
                }
                findings
            }
            Err(fault) => {
                let causes = self.loaded.program.findings_before_failure();
                self.note(causes);
                return Err(fault);
            }
        };
        (self.enter)(Stage::Harness);
        self.note(findings);
        for warning in self.loaded.program.warnings() {
            if !self.is_allowed(&warning) {
                self.outcome.warnings.push(warning.to_string());
            }
        }
        Ok(())
    }

    fn outputs(&mut self, arena: &Arena) -> Result<Contents, Fault> {
        let output = |(index, buffer): (usize, &Buffer)| {
            buffer.role.is_output().then(|| arena.view(index).to_tensor())
        };
        let outputs = self.buffers.iter().enumerate().map(output).collect();
        self.normalize(outputs)
    }

    fn is_allowed(&self, finding: &Fault) -> bool {
        let mut allows = self.loaded.job.test.allows.iter();
        allows.any(|allow| allow.covers(finding.kind, &finding.places, finding.buffer.as_deref()))
    }

    /// Adds the findings that are new, and that no `[[allow]]` covers.
    fn note(&mut self, findings: Vec<Fault>) {
        for finding in findings {
            let subject = (finding.kind, finding.buffer.clone());
            let allowed = self.is_allowed(&finding);
            // A finding with no line comes from checking memory afterwards, so it may only repeat
            // what a sanitizer has found in that buffer.
            let echo = finding.places.is_empty();
            let repeated = echo && self.silenced.contains(&subject)
                || self.outcome.faults.iter().any(|known| {
                    (known.kind, &known.buffer) == (finding.kind, &finding.buffer)
                        && (echo || known.places == finding.places)
                });
            if allowed {
                self.silenced.push(subject);
            } else if !repeated {
                self.outcome.faults.push(finding);
            }
        }
    }

    pub fn normalize(&mut self, mut outputs: Contents) -> Result<Contents, Fault> {
        for (index, tensor) in self
            .call_host(Stage::Normalize, &outputs)?
            .map_or(Vec::new(), |returned| returned.buffers)
        {
            if let Some(output) = &mut outputs[index] {
                *output = host::cast(&tensor, output.dtype);
            }
        }
        Ok(outputs)
    }

    /// Fills in the outcome's `truth`, for the outputs that the spec's oracle is given.
    pub fn oracle(&mut self) -> Result<(), Fault> {
        let Some(returned) = self.call_host(Stage::Oracle, &[])? else { return Ok(()) };
        let mut truth = vec![None; self.buffers.len()];
        for (index, tensor) in returned.buffers {
            truth[index] = self.buffers[index].role.is_output().then_some(tensor);
        }
        let truth = self.normalize(truth)?;
        for (buffer, tensor) in self.buffers.iter().zip(truth) {
            let Some(tensor) = tensor else { continue };
            let (view, poison) = (tensor.view(), Poison::Nan.bits(tensor.dtype));
            // Only in a float output does the poison prove that nothing was written. Elsewhere its
            // bits may be a right answer, so the comparison decides.
            let telling = buffer.role == Role::Out && buffer.dtype.is_float();
            if let Some((first, count)) =
                checks::find(view.len(), |at| telling && view.bits(at) == poison)
            {
                let why = format!(
                    "the oracle left {count} of the {} elements of `{}` unwritten, first at {:?}",
                    view.len(),
                    buffer.name,
                    view.coordinates(first)
                );
                return Err(Fault::new(Kind::Spec, why));
            }
            self.outcome.truth.insert(buffer.name.clone(), tensor);
        }
        Ok(())
    }

    /// Calls the spec's function for `stage`, if it has one, on `outputs` and else the inputs.
    fn call_host(
        &mut self,
        stage: Stage,
        outputs: &[Option<Tensor>],
    ) -> Result<Option<Returned>, Fault> {
        let test = &self.loaded.job.test;
        let call = test.host.as_ref().and_then(|host| match stage {
            Stage::Setup => host.setup.as_ref(),
            Stage::Oracle => host.oracle.as_ref(),
            _ => host.normalize.as_ref(),
        });
        let Some(call) = call else { return Ok(None) };
        let library = self
            .loaded
            .host
            .as_ref()
            .ok_or_else(|| Fault::new(Kind::Spec, format!("{stage} was not built")))?;
        let output = |index: usize| outputs.get(index)?.as_ref();
        let contents: Vec<_> = self
            .inputs
            .iter()
            .enumerate()
            .map(|(index, input)| output(index).or(input.as_ref()))
            .collect();
        let scalars = test.host_scalars(call, self.recipe, &self.scalars)?;
        (self.enter)(stage);
        let returned = library.call(stage, call, &self.buffers, &contents, &scalars)?;
        (self.enter)(Stage::Harness);
        Ok(Some(returned))
    }

    fn pairs<'t>(
        &'t self,
        a: &'t Contents,
        b: &'t Contents,
    ) -> impl Iterator<Item = (&'t Buffer, &'t Tensor, &'t Tensor)> {
        self.buffers
            .iter()
            .zip(a.iter().zip(b))
            .filter_map(|(buffer, (a, b))| Some((buffer, a.as_ref()?, b.as_ref()?)))
    }

    /// The first output in which two runs differ by more than the spec lets them, and how.
    fn difference(&self, a: &Contents, b: &Contents) -> Option<(String, String)> {
        let deterministic = self.loaded.job.test.deterministic;
        self.pairs(a, b).find_map(|(buffer, a, b)| {
            Some((buffer.name.clone(), checks::moved(buffer, a.view(), b.view(), deterministic)?))
        })
    }

    fn unstable(&self, name: &str, difference: &str, repeats: bool) -> Fault {
        let (kind, what, help) = match (repeats, self.loaded.job.test.deterministic) {
            (true, _) => (
                Kind::UninitializedRead,
                "depends on what memory held before the launch",
                "the kernel reads outside a buffer, or reads an output, scratch or shared memory before writing it. A buffer that it adds to needs role = \"inout\" and `data`",
            ),
            (false, true) => (
                Kind::Race,
                "changes from run to run",
                "look for a race. If the order of float atomics is the cause, set deterministic = false",
            ),
            (false, false) => (
                Kind::Race,
                "changes from run to run by more than its tolerance",
                "look for a race, or for a sum that cancels and needs a `scale`",
            ),
        };
        Fault::new(kind, format!("`{name}` {what}: between two runs, {difference}"))
            .help(help)
            .in_buffer(name)
    }
}
