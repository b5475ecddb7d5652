//! Building the host code, and the toy that serves it.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::sync::atomic::Ordering;
use warpdiff_cpu::HostCompiler;
use warpdiff_hal::{Cache, Fault};
use warpdiff_numerics::Digest;
use warpdiff_runtime::{Call, Handler, Host, Protection, Shim, Thread, Touch};

const PROGRAM: &str = include_str!("sources/program.cpp");
const VENDOR: &str = include_str!("sources/vendor.cpp");

pub fn cache() -> Cache {
    Cache::new(Path::new(env!("CARGO_TARGET_TMPDIR")).join("with space"))
}

pub static SHIM: LazyLock<Shim> = LazyLock::new(|| Shim::build(&cache()).unwrap());

/// Has `program` and `library.so`, whose RPATH leads to the `libcudart.so.13` that is beside them.
pub static BUILT: LazyLock<PathBuf> = LazyLock::new(|| {
    let commands = [
        "vendor.cpp -shared -fPIC -o libcudart.so.13 -Wl,-soname,libcudart.so.13,--default-symver",
        "program.cpp -g -w -pthread libcudart.so.13 -ldl -o program -Wl,--disable-new-dtags,-rpath,$ORIGIN",
        "program.cpp -g -w -pthread libcudart.so.13 -ldl -shared -fPIC -o library.so -Wl,-rpath,$ORIGIN",
    ];
    let key = Digest::of(format!("{PROGRAM}{VENDOR}{commands:?}").as_bytes());
    let build = |folder: &Path| {
        std::fs::write(folder.join("program.cpp"), PROGRAM)?;
        std::fs::write(folder.join("vendor.cpp"), VENDOR)?;
        for arguments in commands {
            let mut command = HostCompiler::find().unwrap().command();
            assert!(command.current_dir(folder).args(arguments.split(' ')).status()?.success());
        }
        Ok(())
    };
    cache().folder(key, build).unwrap()
});

/// Checks that a fault is at the line that ends `// line: MARK`.
#[track_caller]
pub fn assert_at(fault: &Fault, mark: &str) {
    let line =
        PROGRAM.lines().position(|line| line.ends_with(&format!("// line: {mark}"))).unwrap();
    let place = fault.places.first().unwrap_or_else(|| panic!("no place: {fault}"));
    assert_eq!(
        (place.file.file_name().unwrap(), place.line),
        ("program.cpp".as_ref(), line as u32 + 1)
    );
}

/// Notes all that it is told, and gives a few calls a meaning of its own.
#[derive(Debug, Default)]
pub struct Toy {
    pub calls: Vec<Call>,
    /// The offset in the pinned memory, the size, and whether it is a store and an atomic.
    pub touches: Vec<(u64, u64, bool, bool)>,
    pub has_exited: bool,
    pinned: std::ops::Range<u64>,
    callback: Option<(u64, u64)>,
}

impl Toy {
    pub fn first_words(&self) -> Vec<u64> {
        self.calls.iter().map(|call| call.words[0]).collect()
    }
}

impl Handler for Toy {
    fn call(&mut self, call: &Call, host: &mut dyn Host) -> Result<u64, Fault> {
        self.calls.push(call.clone());
        let [a, b, c] = call.args();
        Ok(match call.stem() {
            "SetDevice" => a + 1,
            "LaunchKernel" | "Memset3DAsync" => 0,
            "GetErrorString" => {
                host.print(b"printed\n");
                host.constant("a constant")
            }
            "Memcpy" => {
                host.bytes(b, c as usize).and_then(|bytes| host.write(a, &bytes)).is_err().into()
            }
            "MallocHost" => {
                let (address, words) = host.map(b).unwrap();
                (*words).as_ref()[0].store(20, Ordering::Relaxed);
                self.pinned = address..address + b;
                self.touch_ended(call.thread, host)?;
                host.write(a, &address.to_le_bytes()).is_err().into()
            }
            "LaunchHostFunc" => self.callback.replace((b, c)).is_some().into(),
            _ => return Err(call.unsupported()),
        })
    }

    fn touch(&mut self, touch: &Touch, host: &mut dyn Host) -> Result<(), Fault> {
        self.touches.push((
            touch.address - self.pinned.start,
            touch.size,
            touch.is_write,
            touch.is_atomic,
        ));
        host.protect(self.pinned.clone(), Protection::ReadWrite).unwrap();
        Ok(())
    }

    fn touch_ended(&mut self, _: Thread, host: &mut dyn Host) -> Result<(), Fault> {
        host.protect(self.pinned.clone(), Protection::NoAccess).unwrap();
        Ok(())
    }

    fn idle(&mut self, host: &mut dyn Host) -> Result<(), Fault> {
        let Some((function, data)) = self.callback.take() else { return Ok(()) };
        host.call_back(function, &[data], self).map(drop)
    }

    fn exiting(&mut self, _: &mut dyn Host) -> Result<(), Fault> {
        self.has_exited = true;
        Ok(())
    }
}
