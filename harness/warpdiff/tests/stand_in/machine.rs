//! What the stand-in adds to the emulated runtime: several GPUs, ROCm's ways of failing, and the journal.

use super::defect::Defect;
use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use warpdiff_hal::{Architecture, Fault, RunOptions};
use warpdiff_runtime::{Call, Handler, Host, Runtime, Thread, context};

/// The values of `hipError_t` that the tests meet.
const STATUSES: [(u64, &str); 7] = [
    (0, "hipSuccess"),
    (OUT_OF_MEMORY, "hipErrorOutOfMemory"),
    (NO_DEVICE, "hipErrorNoDevice"),
    (INVALID_DEVICE, "hipErrorInvalidDevice"),
    (500, "hipErrorNotFound"),
    (ILLEGAL_ADDRESS, "hipErrorIllegalAddress"),
    (LAUNCH_FAILURE, "hipErrorLaunchFailure"),
];
const OUT_OF_MEMORY: u64 = 2;
const NO_DEVICE: u64 = 100;
const INVALID_DEVICE: u64 = 101;
const ILLEGAL_ADDRESS: u64 = 700;
const LAUNCH_FAILURE: u64 = 719;

/// Where `hipDeviceProp_tR0600` has `gcnArchName`. It starts with the product's name.
const ARCH_NAME: u64 = 1160;

pub struct Machine {
    /// Each one's runtime is made when it is first used.
    gpus: Vec<(Architecture, Option<Runtime>)>,
    current: HashMap<Thread, usize>,
    largest: u64,
    /// ROCm's major version.
    rocm: u32,
    defect: Option<Defect>,
    journal: Option<File>,
}

/// The simulator that runs a GPU's kernels.
pub fn simulator_of(arch: Architecture) -> Architecture {
    let simulators = Architecture::simulators().into_iter();
    let of_family = simulators.filter(|row| row.family == arch.family);
    of_family.min_by_key(|row| *row != arch).expect("each GPU's family has a simulator")
}

impl Machine {
    /// The one that a worker's variables ask for.
    pub fn of(worker: u32) -> Self {
        let variables = fs::read_to_string(format!("/proc/{worker}/environ")).unwrap_or_default();
        let setting = |name: &str| {
            variables
                .split('\0')
                .find_map(|pair| pair.strip_prefix(&format!("HIP_STANDIN_{name}=")))
        };
        let gpus = setting("GPUS").unwrap_or("gfx942,gfx942").split_terminator(',');
        let journal = |folder| File::create(Path::new(folder).join(worker.to_string())).unwrap();
        Self {
            gpus: gpus.map(|name| (Architecture::named(name).unwrap(), None)).collect(),
            current: HashMap::new(),
            largest: setting("MIB").map_or(1024, |text| text.parse::<u64>().unwrap()) << 20,
            rocm: setting("ROCM").map_or(7, |text| text.parse().unwrap()),
            defect: setting("DEFECT").map(Defect::named),
            journal: setting("JOURNAL").map(journal),
        }
    }

    fn answer(&mut self, mut call: Call, host: &mut dyn Host) -> Result<u64, Fault> {
        call.library.major = self.rocm;
        let ([first, second], count) = (call.args(), self.gpus.len());
        let mut give = |value: u32| host.write(first, &value.to_le_bytes()).unwrap();
        let gpu = match call.name {
            "hipRuntimeGetVersion" => {
                give(if self.rocm < 7 { 60_342_134 } else { 70_051_831 });
                return Ok(0);
            }
            _ if count == 0 => return Ok(NO_DEVICE),
            "hipGetDeviceCount" => {
                give(count as u32);
                return Ok(0);
            }
            "hipMalloc" if second > self.largest => return Ok(OUT_OF_MEMORY),
            // Each runtime has one GPU, whose ordinal is 0.
            "hipSetDevice" | "hipDeviceGetAttribute" | "hipGetDevicePropertiesR0600" => {
                std::mem::take(call.words.last_mut().unwrap()) as usize
            }
            _ => self.current.get(&call.thread).copied().unwrap_or(0),
        };
        let Some((arch, runtime)) = self.gpus.get_mut(gpu) else { return Ok(INVALID_DEVICE) };
        // A GPU has no sanitizers.
        let options = RunOptions { sanitize: false, ..RunOptions::default() };
        let runtime = runtime.get_or_insert_with(|| {
            let mut runtime = Runtime::new(context::simulated(simulator_of(*arch)).unwrap());
            runtime.configure(&options);
            runtime
        });
        super::defect::tamper(self.defect.as_ref(), *arch, &mut call, host);
        let status = runtime.call(&call, host)?;
        match (call.name, status) {
            ("hipSetDevice", 0) => _ = self.current.insert(call.thread, gpu),
            ("hipGetDevicePropertiesR0600", 0) => {
                host.write(first, format!("Stand-in {arch}\0").as_bytes()).unwrap();
                host.write(first + ARCH_NAME, arch.name.as_bytes()).unwrap();
            }
            (_, ILLEGAL_ADDRESS) if self.defect == Some(Defect::SilentAccess) => {
                runtime.reset(&options, host)?;
                return runtime.call(&call, host);
            }
            (_, ILLEGAL_ADDRESS | LAUNCH_FAILURE) if self.rocm < 7 => self.abort(status, host)?,
            _ => {}
        }
        Ok(status)
    }

    /// The words are those of ROCm 6.3's libraries.
    fn abort(&mut self, status: u64, host: &mut dyn Host) -> Result<(), Fault> {
        let last_words = match status {
            ILLEGAL_ADDRESS => {
                "Memory access fault by GPU node-1 (Agent handle: 0x1000) on address (nil). \
                 Reason: Page not present or supervisor privilege.\n"
            }
            _ => {
                "Callback: Queue 0x1000 aborting with error : HSA_STATUS_ERROR_EXCEPTION: An \
                 HSAIL operation resulted in a hardware exception. code: 0x1016\n"
            }
        };
        let text = host.constant(last_words);
        for (function, args) in [("write", [2, text, last_words.len() as u64]), ("abort", [0; 3])] {
            let function = host.symbol(function).unwrap();
            host.call_back(function, &args, self)?;
        }
        Ok(())
    }
}

impl Handler for Machine {
    fn call(&mut self, call: &Call, host: &mut dyn Host) -> Result<u64, Fault> {
        let name =
            |status| STATUSES.iter().find(|(known, _)| *known == status).map(|(_, name)| *name);
        if call.name.starts_with("hipGetError") {
            return match self.gpus.is_empty() {
                true => Ok(host.constant(name(call.words[0]).unwrap())),
                false => self.answer(call.clone(), host),
            };
        }
        let status = self.answer(call.clone(), host)?;
        if let Some(journal) = &mut self.journal {
            let gpu = self.current.get(&call.thread).unwrap_or(&0);
            let status = name(status).map_or(status.to_string(), str::to_owned);
            journal.write_all(format!("{gpu} {} {status}\n", call.name).as_bytes()).unwrap();
        }
        Ok(status)
    }
}
