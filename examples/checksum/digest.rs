//! Hashes a file, and words the result as `sha256sum` does.

use std::{
    fs::File,
    io::{self, BufRead, BufReader},
    path::Path,
};

use sha2::{Digest, Sha256};

const BUFFER_BYTES: usize = 64 * 1024;

/// Reads the file a buffer at a time, and tells `on_read` the length of each.
pub fn of_file(path: &Path, on_read: impl Fn(usize)) -> io::Result<[u8; 32]> {
    let mut file = BufReader::with_capacity(BUFFER_BYTES, File::open(path)?);
    let mut hasher = Sha256::new();
    loop {
        let bytes = file.fill_buf()?;
        let length = bytes.len();
        if length == 0 {
            return Ok(hasher.finalize().into());
        }
        hasher.update(bytes);
        file.consume(length);
        on_read(length);
    }
}

/// The name goes out as its own bytes. If any needs an escape, the line starts with a backslash.
pub fn line(digest: &[u8; 32], path: &Path) -> Vec<u8> {
    let name = path.as_os_str().as_encoded_bytes();
    let mut line = Vec::with_capacity(name.len() + 68);
    if name.iter().any(|&byte| escape(byte).is_some()) {
        line.push(b'\\');
    }
    let nibbles = digest.iter().flat_map(|byte| [byte >> 4, byte & 0xf]);
    line.extend(nibbles.map(|nibble| b"0123456789abcdef"[usize::from(nibble)]));
    line.extend(b"  ");
    for &byte in name {
        match escape(byte) {
            Some(letter) => line.extend([b'\\', letter]),
            None => line.push(byte),
        }
    }
    line.push(b'\n');
    line
}

fn escape(byte: u8) -> Option<u8> {
    match byte {
        b'\\' => Some(b'\\'),
        b'\n' => Some(b'n'),
        b'\r' => Some(b'r'),
        _ => None,
    }
}
