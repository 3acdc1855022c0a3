//! Prints one hash for a whole folder, which changes if any name or byte in it does.
//!
//! ```text
//! cargo run --release --example merkle -- FOLDER
//! ```
//!
//! The hash is the root of a Merkle tree, and each node is a task that depends on its children.
//! One pool reads blocks and another hashes them, and no worker of either ever waits for a task.

use std::{
    collections::VecDeque,
    env,
    fs::{self, File},
    io::{self, Read, Seek, SeekFrom},
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, anyhow};
use millpond::{Pool, Rejection, SharedHandle};
use sha2::{Digest, Sha256};

const BLOCK_BYTES: u64 = 1 << 20;
/// How many nodes may be unfinished. This bounds the blocks in memory.
const WINDOW: usize = 64;

/// A hash, or why some file could not be read.
type Outcome = Result<[u8; 32], String>;
type Node = SharedHandle<Outcome>;

/// The first byte that is hashed, so that nodes of two kinds never look the same.
#[derive(Clone, Copy)]
enum Kind {
    Block,
    File,
    Folder,
    Link,
    Special,
}

struct Tree {
    io: Pool,
    cpu: Pool,
    newest: VecDeque<Node>,
}

fn main() -> Result<()> {
    let root = env::args_os().nth(1).context("usage: merkle FOLDER")?;
    let hash = hash_of(Path::new(&root))?;
    println!(
        "{}",
        String::from_iter(hash.map(|byte| format!("{byte:02x}")))
    );
    Ok(())
}

fn hash_of(root: &Path) -> Result<[u8; 32]> {
    let io = Pool::builder()
        .name("io")
        .core_size(8)
        .rejection(Rejection::Block);
    let mut tree = Tree {
        io: io.build()?,
        cpu: Pool::builder().name("cpu").build()?,
        newest: VecDeque::new(),
    };
    let outcome = tree.add(root)?.join()?;
    Outcome::clone(&outcome).map_err(|error| anyhow!(error))
}

impl Tree {
    fn add(&mut self, path: &Path) -> Result<Node> {
        let cannot_read = || format!("cannot read {path:?}");
        let metadata = fs::symlink_metadata(path).with_context(cannot_read)?;
        if metadata.is_dir() {
            let mut names = Vec::new();
            for entry in fs::read_dir(path).with_context(cannot_read)? {
                names.push(entry.with_context(cannot_read)?.file_name());
            }
            names.sort();
            let children = names.iter().map(|name| self.add(&path.join(name)));
            let children = children.collect::<Result<_>>()?;
            // No name holds a slash.
            let label = names.join("/".as_ref()).into_encoded_bytes();
            self.add_parent(Kind::Folder, label, children)
        } else if metadata.is_file() {
            let (path, starts) = (
                Arc::new(path.to_owned()),
                0..metadata.len().div_ceil(BLOCK_BYTES),
            );
            let blocks = starts.map(|block| self.add_block(path.clone(), block * BLOCK_BYTES));
            let blocks = blocks.collect::<Result<_>>()?;
            self.add_parent(Kind::File, Vec::new(), blocks)
        } else if metadata.is_symlink() {
            let target = fs::read_link(path).with_context(cannot_read)?;
            self.add_parent(
                Kind::Link,
                target.into_os_string().into_encoded_bytes(),
                Vec::new(),
            )
        } else {
            self.add_parent(Kind::Special, Vec::new(), Vec::new())
        }
    }

    fn add_block(&mut self, path: Arc<PathBuf>, start: u64) -> Result<Node> {
        let read = move || {
            read_block(&path, start).map_err(|error| format!("cannot read {path:?}: {error}"))
        };
        let hash = self
            .cpu
            .after(self.io.submit(read)?)
            .submit(|bytes| Ok(hasher(Kind::Block, &bytes?).finalize().into()))?;
        self.keep_to_window(hash.share())
    }

    fn add_parent(&mut self, kind: Kind, label: Vec<u8>, children: Vec<Node>) -> Result<Node> {
        let hash = self.cpu.after(children).submit(move |children| {
            let mut hasher = hasher(kind, &label);
            for child in children {
                hasher.update(Outcome::clone(&child)?);
            }
            Ok(hasher.finalize().into())
        })?;
        self.keep_to_window(hash.share())
    }

    /// Only this thread waits, so that the walk does not run far ahead of the work.
    fn keep_to_window(&mut self, node: Node) -> Result<Node> {
        self.newest.push_back(node.clone());
        if self.newest.len() > WINDOW
            && let Some(oldest) = self.newest.pop_front()
        {
            oldest.join()?;
        }
        Ok(node)
    }
}

fn read_block(path: &Path, start: u64) -> io::Result<Vec<u8>> {
    let (mut file, mut bytes) = (File::open(path)?, Vec::new());
    file.seek(SeekFrom::Start(start))?;
    file.take(BLOCK_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn hasher(kind: Kind, bytes: &[u8]) -> Sha256 {
    let length = (bytes.len() as u64).to_le_bytes();
    Sha256::new()
        .chain_update([kind as u8])
        .chain_update(length)
        .chain_update(bytes)
}

#[test]
fn the_hash_follows_names_and_bytes_and_nothing_else() -> Result<()> {
    let hash = |name: &str, last_byte: u8| {
        let root = tempfile::tempdir()?;
        fs::create_dir(root.path().join("inner"))?;
        for number in 0..2 * WINDOW {
            fs::write(root.path().join(number.to_string()), [number as u8])?;
        }
        let bytes = [vec![0; BLOCK_BYTES as usize], vec![last_byte]].concat();
        fs::write(root.path().join("inner").join(name), bytes)?;
        hash_of(root.path())
    };
    let original = hash("a", 1)?;
    assert_eq!(original, hash("a", 1)?);
    assert_ne!(original, hash("b", 1)?);
    assert_ne!(original, hash("a", 2)?);
    Ok(())
}
