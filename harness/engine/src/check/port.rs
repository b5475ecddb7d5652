//! How far a test's kernels are from compiling for HIP. The compiler decides; the scan of the
//! source only says where to look.

use indexmap::IndexMap;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use warpdiff_cxx::port::{CudaFeature, FeatureUse, PortScan, is_cuda_only};
use warpdiff_cxx::renames;
use warpdiff_hal::{Build, Fault, Kind, Module, Sources};
use warpdiff_results::{Construct, HandWork, Port, PortStatus, PortSummary, Rename, TestResult};
use warpdiff_worker::{Compiler, Stopped};

/// Whether each build compiles with its `compat` turned over. One architecture finds out for all.
#[derive(Default)]
pub(super) struct Trials(Mutex<HashMap<String, Arc<OnceLock<bool>>>>);

impl Trials {
    fn compiles(&self, compiler: &Compiler, build: &Build, sources: &Sources) -> bool {
        let build = Build { compat: !build.compat, ..build.clone() };
        let trial = {
            let mut trials = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            trials.entry(format!("{build:?}")).or_default().clone()
        };
        *trial.get_or_init(|| passed(&compiler.compile(&build, sources.clone())) == Some(true))
    }
}

/// Whether the source got through the compiler, unless it never came to that.
fn passed(outcome: &Result<Module, Stopped>) -> Option<bool> {
    match outcome {
        Ok(_) | Err(Stopped::Fault(Fault { kind: Kind::Resource, .. })) => Some(true),
        Err(Stopped::Fault(Fault { kind: Kind::Compile, .. })) => Some(false),
        // Of any other library that is missing, a machine with all of ROCm may have a port.
        Err(Stopped::Fault(fault)) => {
            let mut missing = fault.errors().filter_map(|error| error.missing_header.as_deref());
            missing.any(is_cuda_only).then_some(false)
        }
        Err(_) => None,
    }
}

/// The status of a build that had this outcome.
pub(super) fn status(
    compiler: &Compiler,
    build: &Build,
    sources: &Sources,
    outcome: &Result<Module, Stopped>,
    trials: &Trials,
) -> Option<Port> {
    let other_way = || trials.compiles(compiler, build, sources);
    let status = match (passed(outcome)?, build.compat) {
        (true, true) if !other_way() => PortStatus::Renames,
        (true, _) => PortStatus::AsIs,
        (false, false) if other_way() => PortStatus::Renames,
        (false, _) => PortStatus::HandWork,
    };
    let mut port = Port {
        status,
        source: build.source.to_string_lossy().into_owned(),
        kernels: build
            .kernels
            .iter()
            .chain(build.calls.iter().map(|call| &call.function))
            .cloned()
            .collect(),
        ..Port::default()
    };
    if status == PortStatus::AsIs {
        return Some(port);
    }
    let scan = PortScan::of(sources, build);
    let located =
        |renames::Rename { from, to }| Some(Rename { place: scan.first_use(&from)?, from, to });
    port.renames = renames::used(sources).into_iter().filter_map(located).collect();
    if outcome.as_ref().is_ok_and(|module| module.lacks_ocp_fp8) {
        port.hand_work = Vec::from_iter(port.renames.extract_if(.., is_ocp_fp8).map(other_fp8));
        if !port.hand_work.is_empty() {
            port.status = PortStatus::HandWork;
        }
    }
    if let (PortStatus::HandWork, Err(Stopped::Fault(fault))) = (status, outcome) {
        port.hand_work = scan.cuda_features().into_iter().map(hand_work).collect();
        let place = fault.places.first().cloned();
        let explained = |work: &HandWork| place.is_none() || work.place == place;
        if !port.hand_work.iter().any(explained) {
            // With no error of the compiler's, it is the spec that names the wrong kernel.
            let text = fault.errors().next()?.cause.clone();
            port.hand_work.push(HandWork { construct: Construct::Other, text, place });
        }
    }
    Some(port)
}

/// Whether a rename is of one of CUDA's FP8 formats. The storage types are mere integers.
fn is_ocp_fp8(rename: &mut Rename) -> bool {
    let name = rename.from.to_ascii_lowercase();
    name.ends_with("_e4m3") || name.ends_with("_e5m2")
}

fn other_fp8(Rename { from, place, .. }: Rename) -> HandWork {
    let text = format!(
        "{from}: ROCm has only the fnuz flavour of FP8 here, whose bits mean other numbers"
    );
    HandWork { construct: Construct::Other, text, place: Some(place) }
}

fn hand_work(FeatureUse { feature, text, place }: FeatureUse) -> HandWork {
    let construct = match feature {
        CudaFeature::InlinePtx => Construct::InlinePtx,
        CudaFeature::Texture => Construct::Texture,
        CudaFeature::DynamicParallelism => Construct::DynamicParallelism,
        CudaFeature::TensorCore => Construct::TensorCore,
    };
    HandWork { construct, text, place: Some(place) }
}

/// Counts each kernel once, by its worst status in any test and on any architecture.
pub(super) fn summary(results: &[TestResult]) -> Option<PortSummary> {
    let mut kernels = IndexMap::new();
    for port in results.iter().flat_map(|result| &result.check.port) {
        for kernel in &port.kernels {
            let worst = kernels.entry((&port.source, kernel)).or_insert(port.status);
            *worst = port.status.max(*worst);
        }
    }
    let count = |status| kernels.values().filter(|&&found| found == status).count() as u64;
    (!kernels.is_empty()).then(|| PortSummary {
        kernels: kernels.len() as u64,
        as_is: count(PortStatus::AsIs),
        renames: count(PortStatus::Renames),
        hand_work: count(PortStatus::HandWork),
    })
}
