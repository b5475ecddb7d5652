//! A scratch project, and the program run in it.

use serde_json::Value;
use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

/// A spec for `kernel(const float* x, float* y, int n)` in `NAME.cu`, a thread for each element.
pub const SPEC: &str = r#"source = "NAME.cu"
cases = 4
[params]
n = { min = 1, max = 300 }
[buffers]
x = { role = "in", dtype = "f32", shape = ["n"], data = { uniform = [1.0, 2.0] } }
y = { role = "out", dtype = "f32", shape = ["n"], tolerance = { ulp = 2 } }
[[launch]]
kernel = "kernel"
grid = ["ceil_div(n, 128)"]
block = [128]
args = ["x", "y", "i32(n)"]
"#;

/// A body for [`Project::kernel`] that is right.
pub const TWICE: &str = "if (i < n) y[i] = 2 * x[i];";

/// What `ci/test-gpu.sh` names, or else where this build put it.
pub fn program() -> PathBuf {
    std::env::var_os("WARPDIFF_PROGRAM")
        .map_or_else(|| env!("CARGO_BIN_EXE_warpdiff").into(), PathBuf::from)
}

/// The compile cache that the tests share.
pub fn cache() -> PathBuf {
    std::env::var_os("WARPDIFF_CACHE")
        .map_or_else(|| Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"), PathBuf::from)
}

/// The repository. Tests start in their package's folder.
pub fn repository() -> PathBuf {
    Path::new("../..").canonicalize().unwrap()
}

pub struct Project {
    folder: tempfile::TempDir,
}

impl Project {
    pub fn new() -> Self {
        let project =
            Self { folder: tempfile::Builder::new().prefix("a project ").tempdir().unwrap() };
        project.write("warpdiff.toml", "");
        project
    }

    /// A project whose tests all double their input, recorded on `backend`.
    pub fn recorded(backend: &str, names: &[&str]) -> Self {
        let project = Self::new();
        for name in names {
            project.spec(name, SPEC).kernel(name, TWICE);
        }
        project.warpdiff(&["record", "--backend", backend]).exits(0);
        project
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Replaces text that the file must have.
    pub fn edit(&self, name: &str, old: &str, new: &str) -> &Self {
        let text = self.read(name);
        assert!(text.contains(old), "{name} has no {old}");
        self.write(name, &text.replace(old, new))
    }

    pub fn spec(&self, name: &str, text: &str) -> &Self {
        self.write(&format!("kernels/{name}.kernel.toml"), &text.replace("NAME", name))
    }

    /// Writes the source that [`SPEC`] calls. The body is on line 3.
    pub fn kernel(&self, name: &str, body: &str) -> &Self {
        let head = "__global__ void kernel(const float* x, float* y, int n) {\n    int i = blockIdx.x * blockDim.x + threadIdx.x;";
        self.write(&format!("kernels/{name}.cu"), &format!("{head}\n    {body}\n}}\n"))
    }

    /// Every file below a folder, with its bytes.
    pub fn files(&self, folder: &str) -> BTreeMap<PathBuf, Vec<u8>> {
        let (mut files, mut pending) = (BTreeMap::new(), vec![self.path(folder)]);
        while let Some(path) = pending.pop() {
            match fs::read_dir(&path) {
                Ok(entries) => pending.extend(entries.map(|entry| entry.unwrap().path())),
                Err(_) => files.extend(fs::read(&path).map(|bytes| (path, bytes))),
            }
        }
        files
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(program());
        let (flags, rest) =
            args.split_at(args.iter().position(|arg| *arg == "--").unwrap_or(args.len()));
        command
            .args(flags)
            .arg("--json")
            .arg(self.path("report.json"))
            .args(rest)
            .current_dir(self.folder.path())
            .env_remove("GITHUB_ACTIONS")
            // Keeps the tests apart from the user's own `warpdiff setup`.
            .env("XDG_DATA_HOME", self.path(".data"))
            .env("WARPDIFF_CACHE", cache())
            .env("NO_COLOR", "1");
        command
    }

    pub fn finish(&self, command: &mut Command) -> Ran {
        let _ = fs::remove_file(self.path("report.json"));
        let output = command.output().unwrap();
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        assert!(!text.contains("panicked"), "{text}");
        let json = fs::read(self.path("report.json"))
            .map_or(Value::Null, |bytes| serde_json::from_slice(&bytes).unwrap());
        Ran { exit: output.status.code(), text, json }
    }

    pub fn warpdiff(&self, args: &[&str]) -> Ran {
        self.finish(&mut self.command(args))
    }

    pub fn run(&self, backend: &str) -> Ran {
        self.warpdiff(&["run", "--backend", backend])
    }
}

/// What the program did.
pub struct Ran {
    exit: Option<i32>,
    pub text: String,
    pub json: Value,
}

impl Ran {
    #[track_caller]
    pub fn exits(&self, status: i32) -> &Self {
        assert_eq!(self.exit, Some(status), "{}", self.text);
        self
    }

    #[track_caller]
    pub fn says(&self, words: &str) -> &Self {
        assert!(self.text.contains(words), "no {words:?} in:\n{}", self.text);
        self
    }

    /// Itself, unless a vendor's compiler was absent and need not be there.
    pub fn unless_unavailable(self) -> Option<Self> {
        if self.exit != Some(3) || toolchains_are_required() {
            return Some(self);
        }
        skip("NVRTC, hiprtc or clang is absent");
        None
    }

    pub fn results(&self) -> &[Value] {
        self.json["results"].as_array().unwrap()
    }

    #[track_caller]
    pub fn result(&self, test: &str) -> &Value {
        self.results()
            .iter()
            .find(|result| result["test"] == test)
            .unwrap_or_else(|| panic!("no {test} in:\n{}", self.text))
    }

    #[track_caller]
    pub fn result_on(&self, test: &str, backend: &str) -> &Value {
        let is_it = |result: &&Value| result["test"] == test && result["backend"] == backend;
        let found = self.results().iter().find(is_it);
        found.unwrap_or_else(|| panic!("no {test} on {backend} in:\n{}", self.text))
    }

    /// Checks a test's status, or `status/kind`.
    #[track_caller]
    pub fn gives(&self, test: &str, verdict: &str) -> &Self {
        let result = self.result(test);
        let found: Vec<_> =
            ["status", "kind"].iter().filter_map(|key| result[key].as_str()).collect();
        assert_eq!(found.join("/"), verdict, "{test}:\n{}", self.text);
        self
    }
}

/// Makes each of these functions of a backend's name a test on `cpu`, and one on a real GPU.
macro_rules! on_every_device {
    ($($test:ident),* $(,)?) => {
        mod cpu {
            $(#[test] fn $test() { super::$test("cpu") })*
        }
        mod gpu {
            $(#[test] #[ignore = "needs a GPU"] fn $test() { super::$test("gpu") })*
        }
    };
}
pub(crate) use on_every_device;

fn toolchains_are_required() -> bool {
    std::env::var("WARPDIFF_REQUIRE_TOOLCHAINS").as_deref() == Ok("1")
}

/// Says that this test is skipped, or fails it where the compilers must be there.
pub fn skip(why: &str) {
    assert!(!toolchains_are_required(), "{why}");
    let thread = std::thread::current();
    // The test harness captures `eprintln!`, but not the stream itself.
    let mut stream = std::io::stderr();
    writeln!(stream, "skipped {}: {why}", thread.name().unwrap_or("a test")).unwrap();
}
