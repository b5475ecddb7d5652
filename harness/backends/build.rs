//! Digests this crate's own sources for the compile cache's keys, so that no build of warpdiff
//! takes a module that was made by different code. With the other crates that a worker runs,
//! they also make the build's name, which both ends of a connection must share.

use std::path::Path;
use std::{fs, io};

fn hash_tree(folder: &Path, hasher: &mut blake3::Hasher) -> io::Result<()> {
    let mut paths =
        fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    for path in paths {
        if path.is_dir() {
            hash_tree(&path, hasher)?;
        } else {
            hasher.update(&fs::read(path)?);
        }
    }
    Ok(())
}

fn main() -> io::Result<()> {
    let mut hasher = blake3::Hasher::new();
    for folder in ["src", "include"] {
        println!("cargo::rerun-if-changed={folder}");
        hash_tree(Path::new(folder), &mut hasher)?;
    }
    println!("cargo::rustc-env=WARPDIFF_BACKENDS_DIGEST={}", hasher.finalize());
    for folder in ["../amdsim/src", "../numerics/src", "../suite/src"] {
        println!("cargo::rerun-if-changed={folder}");
        hash_tree(Path::new(folder), &mut hasher)?;
    }
    println!("cargo::rustc-env=WARPDIFF_BUILD={}", &hasher.finalize().to_hex()[..12]);
    Ok(())
}
