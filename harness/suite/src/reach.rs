//! Everything that a test names, on every target.

use crate::data::Data;
use crate::error::Source;
use crate::read::{Content, Node};
use crate::target::{Layer, Selector};
use crate::{Project, Test};
use indexmap::IndexSet;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// What a test names. The first five fields are the same on every machine that can read its spec.
#[derive(Clone, Debug, Default)]
pub struct Reach {
    /// The spec and `warpdiff.toml`, each with its text. That has `\n` line ends, and lacks blank
    /// lines, `[hosts]` and the project's own path.
    pub documents: Vec<(PathBuf, String)>,
    /// The kernels' and the host functions' sources. A compiled module is none.
    pub sources: IndexSet<PathBuf>,
    /// The files of inputs.
    pub data: Vec<PathBuf>,
    /// The folders of headers that every machine must have.
    pub shared_folders: Vec<PathBuf>,
    /// The values of its macros, any of which may name a header.
    pub values: IndexSet<String>,
    /// Every folder of headers, including those that only one side or one machine has.
    pub folders: Vec<PathBuf>,
    /// Those of them that are written as relative paths.
    pub relative_folders: Vec<PathBuf>,
    /// The compilers' flags, on any target.
    pub flags: Vec<String>,
    /// Each `compile_commands.json`.
    pub databases: Vec<PathBuf>,
}

impl Test {
    /// What it names, and what its project does.
    pub fn reach(&self, project: &Project) -> Reach {
        let documents = || [&self.source].into_iter().chain(&project.source);
        let is_relative = |folder: &&PathBuf| documents().any(|text| text.has_relative(folder));
        let folders = |wanted: fn(&Layer) -> bool| {
            let layers = self.layers.iter().filter(|layer| wanted(layer));
            IndexSet::<_>::from_iter(layers.flat_map(|layer| &layer.include)).into_iter()
        };
        let sources = self.layers.iter().filter_map(|layer| layer.source.as_ref());
        let sources = sources.filter(|source| !warpdiff_hal::is_prebuilt(source));
        let data = self.buffers.values().filter_map(|buffer| match &buffer.data {
            Some(Data::File(path, _)) => Some(path.clone()),
            _ => None,
        });
        let everywhere = |layer: &Layer| layer.selector == Selector::default();
        Reach {
            documents: documents()
                .map(|source| (source.path.clone(), portable(source, &project.root)))
                .collect(),
            sources: sources.chain(self.host.iter().map(|host| &host.source)).cloned().collect(),
            data: data.collect(),
            shared_folders: folders(everywhere).filter(is_relative).cloned().collect(),
            values: self.layers.iter().flat_map(|layer| layer.defines.values().cloned()).collect(),
            folders: folders(|_| true).cloned().collect(),
            relative_folders: folders(|_| true).filter(is_relative).cloned().collect(),
            flags: self.layers.iter().flat_map(|layer| layer.flags.clone()).collect(),
            databases: self
                .layers
                .iter()
                .filter_map(|layer| layer.compile_commands.clone())
                .collect(),
        }
    }

    /// Whether it gives a macro this value on every target already.
    pub fn always_defines(&self, name: &str, value: &str) -> bool {
        let defining = || self.layers.iter().filter(|layer| layer.defines.contains_key(name));
        defining().any(|layer| layer.selector == Selector::default())
            && defining().all(|layer| layer.defines[name] == value)
            && !self.layers.iter().flat_map(|layer| &layer.flags).any(|flag| flag.contains(name))
    }
}

/// A document's text, less what may differ between the machines that have it.
fn portable(source: &Source, root: &Path) -> String {
    let mut of_hosts = BTreeSet::new();
    let document = Node::parse(&source.text, "");
    let top = document.iter().flat_map(|document| document.entries().unwrap_or_default());
    let mut pending = Vec::from_iter(top.filter(|node| node.key == "hosts"));
    while let Some(node) = pending.pop() {
        of_hosts.extend(source.lines(node.key_span));
        match &node.content {
            Content::Table(entries) => pending.extend(entries),
            _ => of_hosts.extend(source.lines(node.span)),
        }
    }
    let lines = (1..).zip(source.text.lines());
    let kept = lines.filter(|(number, line)| !of_hosts.contains(number) && !line.trim().is_empty());
    let text = Vec::from_iter(kept.map(|(_, line)| line)).join("\n");
    match root.to_str().filter(|_| root.parent().is_some()) {
        Some(root) => text.replace(&format!("\"{root}/"), "\"/"),
        None => text,
    }
}
