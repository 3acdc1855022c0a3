//! A whole job: walk a tree and hash every file, with the checksum example's own code.

#[path = "../../../examples/checksum/digest.rs"]
mod digest;
#[path = "../../../examples/checksum/walk.rs"]
mod walk;

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use rayon::prelude::*;

use super::{pools, spin::scramble};
use crate::{
    contender::Contender,
    sample::{Load, Runner, time},
};

const FILES_PER_FOLDER: u64 = 50;
const XARGS_PIPELINE: &str = r#"find "$1" -type f -print0 | xargs -0 -P "$2" -n 256 sha256sum"#;

#[derive(Clone)]
pub struct Tree {
    root: PathBuf,
    pub files: u64,
    /// What `sha256sum` prints for the tree, sorted.
    lines: Vec<Vec<u8>>,
}

impl Tree {
    /// Reads the given tree, or else one generated with that many `files`.
    pub fn open(root: Option<&Path>, files: u64) -> Self {
        let root = root.map_or_else(|| generate(files), |root| root.canonicalize().unwrap());
        let mut lines: Vec<_> = paths(&root).map(line).collect();
        lines.sort_unstable();
        let files = lines.len() as u64;
        Self { root, files, lines }
    }
}

/// Returns `None` if the contender's programs are not installed.
pub fn runner(who: Contender, tree: Tree, load: Load) -> Option<Runner> {
    type Job = Box<dyn Fn(&Path) -> Vec<Vec<u8>>>;
    let job: Job = match who {
        Contender::Millpond => {
            let pool = pools::millpond(load.workers);
            Box::new(move |root| pool.map(paths(root), line).collect())
        }
        Contender::ParIter => {
            let pool = pools::rayon(load.workers);
            Box::new(move |root| {
                let paths: Vec<_> = paths(root).collect();
                pool.install(|| paths.into_par_iter().map(line).collect())
            })
        }
        Contender::ParBridge => {
            let pool = pools::rayon(load.workers);
            Box::new(move |root| pool.install(|| paths(root).par_bridge().map(line).collect()))
        }
        Contender::Xargs if shell("command -v xargs && command -v sha256sum", &[]).is_none() => {
            eprintln!("Going on without xargs: it needs sh, xargs and sha256sum");
            return None;
        }
        Contender::Xargs => Box::new(move |root| {
            let workers = load.workers.to_string();
            let output = shell(XARGS_PIPELINE, &[root, workers.as_ref()]).expect("xargs failed");
            let lines = output.split_inclusive(|&byte| byte == b'\n');
            lines.map(Vec::from).collect()
        }),
        Contender::Serial => Box::new(|root| paths(root).map(line).collect()),
        _ => unreachable!("{who:?} hashes no files"),
    };
    Some(Box::new(move || {
        let (sample, mut lines) = time(tree.files, || job(&tree.root));
        lines.sort_unstable();
        assert!(lines == tree.lines, "{who:?} gave other checksums");
        sample
    }))
}

fn paths(root: &Path) -> impl Iterator<Item = PathBuf> + Send + use<> {
    walk::Files::under(vec![root.to_owned()])
        .map(|found| found.unwrap_or_else(|(path, error)| panic!("{}: {error}", path.display())))
}

fn line(path: PathBuf) -> Vec<u8> {
    let digest = digest::of_file(&path, |_| {});
    let digest = digest.unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    digest::line(&digest, &path)
}

fn shell(script: &str, arguments: &[&Path]) -> Option<Vec<u8>> {
    let mut shell = Command::new("sh");
    shell.args(["-c", script, "sh"]).args(arguments);
    let output = shell.stderr(Stdio::inherit()).output().ok()?;
    output.status.success().then_some(output.stdout)
}

/// Writes files of 256 bytes to 128 KiB, most of them small, as in a source tree.
fn generate(files: u64) -> PathBuf {
    let root = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("hash-tree-{files}"));
    for file in 0..files {
        let folder = root.join((file / FILES_PER_FOLDER).to_string());
        let path = folder.join(file.to_string());
        let size = 256 << (scramble(scramble(file)) % 1009 % 10);
        // Rewriting a file would leave the kernel flushing it during the timed rounds.
        if fs::metadata(&path).is_ok_and(|existing| existing.len() == size) {
            continue;
        }
        let words = (0..size / 8).map(|word| scramble(file << 32 | word));
        fs::create_dir_all(folder).unwrap();
        fs::write(path, words.flat_map(u64::to_le_bytes).collect::<Vec<_>>()).unwrap();
    }
    root
}
