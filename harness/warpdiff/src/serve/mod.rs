//! `serve`: the program's side of the Python package.
//!
//! A request and its reply are each a line of JSON, on stdin and stdout. Tensors are never in
//! them: a request gives their places in [`memory`] that both processes map. Each file here turns
//! one request into a call to `engine`, and has `report` word the result.

mod compare;
#[allow(unsafe_code)]
mod memory;
mod operators;
mod reports;
mod tolerance;
mod triton;

use memory::{Memory, SharedArray};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::io::{self, BufRead as _, Write as _};
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use warpdiff_engine::operators::Trial;
use warpdiff_engine::triton::Backends;
use warpdiff_results::TestResult;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Message {
    /// The client's current folder.
    folder: PathBuf,
    request: Request,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Request {
    Compare(compare::Compare),
    StoreTensors(operators::StoreTensors),
    LoadTensor(operators::LoadTensor),
    JudgeOperator(Trial<SharedArray>),
    ReportOperators(operators::ReportOperators),
    Triton(triton::Request),
}

/// The answer, or the sentence that the client raises.
type Reply = Result<Value, String>;

/// One result, as a client needs it.
#[derive(Serialize)]
struct Verdict {
    passed: bool,
    /// The result in full, as the terminal tells a failure.
    text: String,
    result: TestResult,
}

impl From<TestResult> for Verdict {
    fn from(result: TestResult) -> Self {
        let result = result.checked().into_owned();
        Self { passed: !result.is_red(), text: warpdiff_report::result_text(&result), result }
    }
}

/// What lasts from one request to the next. A client may be using several servers, so this holds
/// only what can be made again.
struct Server {
    memory: Memory,
    backends: Option<Backends>,
}

impl Server {
    fn answer(&mut self, line: &str) -> Reply {
        // By way of a value, so that an error has no line and column of a text that no user saw.
        let message = serde_json::from_str(line).and_then(serde_json::from_value);
        let Message { folder, request } = message.map_err(|error| error.to_string())?;
        std::env::set_current_dir(&folder)
            .map_err(|error| format!("can't enter {}: {error}", folder.display()))?;
        self.memory.refresh().map_err(|error| format!("can't map the tensors: {error}"))?;
        match request {
            Request::Compare(request) => reply(request.answer(&self.memory)?),
            Request::StoreTensors(request) => request.answer(&self.memory),
            Request::LoadTensor(request) => request.answer(&mut self.memory),
            Request::JudgeOperator(trial) => operators::judge(&trial, &self.memory),
            Request::ReportOperators(request) => request.answer(),
            Request::Triton(request) => {
                let backends = match &mut self.backends {
                    Some(backends) => backends,
                    none => none.insert(Backends::new(
                        crate::commands::launcher().map_err(|problem| problem.message)?,
                    )),
                };
                request.answer(backends, &mut self.memory)
            }
        }
    }
}

fn reply(answer: impl Serialize) -> Reply {
    serde_json::to_value(answer).map_err(|error| error.to_string())
}

/// Answers requests until the client goes. `memory` is the file that it shares.
pub fn serve(memory: &Path) -> io::Result<()> {
    let mut server = Server { memory: Memory::open(memory)?, backends: None };
    for line in requests() {
        let reply = match server.answer(&line) {
            Ok(answer) => json!({ "answer": answer }),
            Err(error) => json!({ "error": error }),
        };
        let mut stdout = io::stdout().lock();
        if stdout.write_all(format!("{reply}\n").as_bytes()).and_then(|()| stdout.flush()).is_err()
        {
            break;
        }
    }
    Ok(())
}

/// The lines of stdin. Its end means that the client was interrupted or has died, and is heard
/// even while a kernel hangs: it acts as a signal does, which ends every wait for a worker.
fn requests() -> mpsc::Receiver<String> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        let _ = io::stdin().lock().lines().map_while(Result::ok).try_for_each(|it| sender.send(it));
        let _ = signal_hook::low_level::raise(signal_hook::consts::SIGTERM);
    });
    receiver
}
