//! The JSON Schema, against the reader and the shipped specs.

use crate::support::{Folder, SPEC};
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

static SCHEMA: LazyLock<Value> =
    LazyLock::new(|| serde_json::from_str(warpdiff_suite::SCHEMA).unwrap());

/// With [`SPEC`], a spec that has every kind of table.
const REST: &str = r#"
[buffers.z]
role = "out"
dtype = "f32"
shape = [1]
tolerance = { outliers = { fraction = 0.1, ulp = 9 } }
[host]
source = "k.cu"
setup = { function = "f", args = ["x"] }
oracle = { function = "f", args = ["y", "z"] }
normalize = { function = "f", args = ["y"] }
[cuda.sm_90]
[hip.gfx942.buffers.y]
[variant.fast]
call = { function = "f", args = ["y", "z", { pointers = "x" }] }
[[case]]
golden = { sampled = 4096 }
[[expect]]
outcome = "skip"
reason = "none"
[[allow]]
kind = "race"
at = "y"
reason = "none"
"#;

/// A key that is near none of the reader's, so that it lists them all.
const STRAY: &str = "qqqqqqqqqqqq";

/// What applies to this value: the schema, with references and alternatives settled.
fn settle<'a>(schema: &'a Value, value: &Value) -> Option<&'a Value> {
    if let Some(reference) = schema["$ref"].as_str() {
        return settle(SCHEMA.pointer(&reference[1..]).unwrap(), value);
    } else if let Some(choices) = schema["anyOf"].as_array() {
        return choices.iter().find_map(|choice| settle(choice, value));
    }
    let kind = match value {
        Value::Object(_) => "object",
        Value::Array(_) => "array",
        Value::String(_) => "string",
        Value::Bool(_) => "boolean",
        _ => "number",
    };
    let lists =
        |list: &Value, item: &Value| list.as_array().is_some_and(|items| items.contains(item));
    let typed = schema["type"] == kind || lists(&schema["type"], &json!(kind));
    let patterned =
        schema["pattern"].is_null() || value.as_str().is_some_and(|text| text.contains("${"));
    (lists(&schema["enum"], value) || (typed && patterned)).then_some(schema)
}

/// Checks a value, and collects the place and keys of each table whose keys are fixed.
fn walk(schema: &Value, value: &Value, at: String, tables: &mut Vec<(String, BTreeSet<String>)>) {
    let schema = settle(schema, value).unwrap_or_else(|| panic!("the schema refuses {at}"));
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        walk(&schema["items"], item, format!("{at}/{index}"), tables);
    }
    for (key, entry) in value.as_object().into_iter().flatten() {
        let architecture =
            schema["patternProperties"].as_object().and_then(|patterns| patterns.values().next());
        let architecture = architecture.filter(|_| warpdiff_hal::Side::of_arch(key).is_some());
        let inner = schema["properties"].get(key).or(architecture);
        walk(
            inner.unwrap_or(&schema["additionalProperties"]),
            entry,
            format!("{at}/{key}"),
            tables,
        );
    }
    for key in schema["required"].as_array().into_iter().flatten() {
        assert!(value.get(key.as_str().unwrap()).is_some(), "the schema wants {key} in {at}");
    }
    let fixed =
        schema["properties"].as_object().filter(|_| !schema["additionalProperties"].is_object());
    tables.extend(fixed.map(|keys| (at, keys.keys().cloned().collect())));
}

#[test]
fn every_table_has_the_keys_that_the_reader_takes() {
    let spec: Value = toml::from_str(&format!("{SPEC}{REST}")).unwrap();
    let (folder, mut tables) = (Folder::new(), Vec::new());
    walk(&SCHEMA, &spec, String::new(), &mut tables);
    assert!(tables.len() > 20);
    for (at, keys) in tables {
        let mut spec = spec.clone();
        spec.pointer_mut(&at).unwrap()[STRAY] = json!(1);
        let error = folder.read(toml::to_string(&spec).unwrap()).unwrap_err().to_string();
        let (_, choices) = error.split_once("the choices are").unwrap_or_else(|| panic!("{error}"));
        let choices = choices.split("or an architecture").next().unwrap();
        let taken: BTreeSet<_> = choices.split('`').skip(1).step_by(2).map(String::from).collect();
        assert_eq!(keys, taken, "the schema's keys and the reader's, at `{at}`");
    }
}

#[test]
fn the_schema_takes_every_shipped_spec() {
    let (mut pending, mut count): (Vec<PathBuf>, _) = (vec![Path::new("../../kernels").into()], 0);
    while let Some(path) = pending.pop() {
        if let Ok(entries) = path.read_dir() {
            pending.extend(entries.map(|entry| entry.unwrap().path()));
        } else if path.to_string_lossy().ends_with(".kernel.toml") {
            let spec = toml::from_str(&std::fs::read_to_string(&path).unwrap()).unwrap();
            walk(&SCHEMA, &spec, path.display().to_string(), &mut Vec::new());
            count += 1;
        }
    }
    assert!(count > 20);
}
