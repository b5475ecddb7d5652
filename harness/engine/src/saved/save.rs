//! Writing a failure to a file.

use super::{SavedCase, SavedOutputs};
use crate::Context;
use crate::comparator::Comparator;
use crate::context::path_argument;
use std::error::Error;
use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use warpdiff_cxx::sources;
use warpdiff_hal::Kind;
use warpdiff_numerics::Digest;
use warpdiff_results::{TestResult, shell_line};
use warpdiff_suite::{Bundle, Recipe, SpecError, Test};

/// Where cases go without `--out`.
const DEFAULT_FOLDER: &str = "warpdiff-out";
/// Hex digits in a case's name.
const NAME_DIGITS: usize = 8;

/// Saves the failing case of `result`, and points its `rerun` and `why` at the file. A file that
/// can't be written is only a warning, since the failure matters more.
pub fn save(
    comparator: &Comparator,
    result: &mut TestResult,
    (recipe, kind): (Recipe, Kind),
    reference: &str,
    expected: Option<SavedOutputs>,
) {
    let Comparator { context, test, bitwise, .. } = *comparator;
    result.repro.inputs = test.describe_inputs(&recipe);
    let folder = context.options.out.as_deref().unwrap_or(DEFAULT_FOLDER.as_ref());
    // A case without outputs finds them in the golden.
    let golden = if expected.is_none() { context.golden_flag() } else { Vec::new() };
    let case = pack(context, test).map(|bundle| SavedCase {
        format: recipe.format().max(if test.asks_for_samples() { 2 } else { 1 }),
        test: test.name.clone(),
        spec: test.path.strip_prefix(&context.project.root).unwrap_or(&test.path).into(),
        is_from_program: test.path.to_string_lossy().ends_with(crate::exec::SPEC_SUFFIX),
        kind,
        backend: result.backend.clone(),
        reference: reference.into(),
        recipe,
        defines: context.options.defines.iter().cloned().collect(),
        bitwise,
        sanitize: !context.options.no_sanitize,
        repeat: context.options.repeat,
        bundle,
        expected,
    });
    match case.map_err(Into::into).and_then(|case| write(&case, folder)) {
        Ok(path) => {
            let file = path_argument(&path);
            let words = ["warpdiff", "replay", &file, "--backend", &result.backend];
            let words = words.into_iter().chain(golden.iter().map(String::as_str));
            result.rerun = Some(shell_line(words));
            result.repro.why =
                explain_line(kind, &file, &golden).filter(|_| reference != result.backend);
            result.repro.case = Some(file);
        }
        Err(error) => result.warnings.push(format!(
            "the failing case was not saved in {}: {error}\nhelp: --out names another folder",
            folder.display()
        )),
    }
}

/// The command that finds a failure's cause. A failure of any other kind names its own.
pub fn explain_line(kind: Kind, file: &str, flags: &[String]) -> Option<String> {
    let words = ["warpdiff", "explain", file].into_iter().chain(flags.iter().map(String::as_str));
    matches!(kind, Kind::Mismatch | Kind::Unwritten).then(|| shell_line(words))
}

/// The test's spec, and every file that it needs on any backend.
pub fn pack(context: &Context, test: &Test) -> Result<Bundle, SpecError> {
    Bundle::pack(&context.project, test, |source, include, defines| {
        let sources = sources::gather(source, include, defines).into_iter();
        sources.flat_map(|sources| sources.files).map(|file| file.path).collect()
    })
}

/// The name follows the contents, so a printed command never comes to mean another case.
fn write(case: &SavedCase, root: &Path) -> Result<PathBuf, Box<dyn Error>> {
    let text = serde_json::to_string_pretty(case)? + "\n";
    let folder = root.join(&case.test);
    let name = Digest::of(text.as_bytes()).to_string();
    let path = folder.join(format!("{}.json", &name[..NAME_DIGITS]));
    if root == Path::new(DEFAULT_FOLDER) && fs::create_dir(root).is_ok() {
        fs::write(root.join(".gitignore"), "*\n")?;
    }
    fs::create_dir_all(&folder)?;
    let mut file =
        tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(&folder)?;
    file.write_all(text.as_bytes())?;
    file.persist(&path)?;
    Ok(path)
}
