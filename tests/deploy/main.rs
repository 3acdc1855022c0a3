//! Pools built from a file, reloaded and scraped.

#[cfg(target_os = "linux")]
mod affinity;
mod changes;
mod environment;
#[cfg(feature = "tracing")]
mod events;
#[cfg(feature = "prometheus")]
mod metrics;
mod pools;
mod presets;
mod reload;

use std::path::PathBuf;
use std::process::Command;
use std::sync::mpsc;
use std::time::Duration;

use millpond::Pool;
use tempfile::TempDir;

/// How long a test waits for what should happen, before it fails.
const PATIENCE: Duration = Duration::from_secs(30);

/// A `pool.toml` in a folder of its own.
struct Deployed {
    folder: TempDir,
    path: PathBuf,
}

impl Deployed {
    fn new(text: &str) -> Deployed {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("pool.toml");
        let deployed = Deployed { folder, path };
        deployed.write(text);
        deployed
    }

    fn write(&self, text: &str) {
        std::fs::write(&self.path, text).unwrap();
    }
}

/// Keeps one worker busy until the result is dropped.
fn occupy(pool: &Pool) -> mpsc::Sender<()> {
    let (release, released) = mpsc::channel();
    let (start, started) = mpsc::channel();
    pool.execute(move || {
        start.send(()).unwrap();
        let _ = released.recv();
    })
    .unwrap();
    started.recv_timeout(PATIENCE).unwrap();
    release
}

/// Whether this process runs only the calling test. If not, runs the test in one that does, with
/// `variables`, and checks that it passes.
fn is_alone(test: &str, variables: &[(&str, &str)]) -> bool {
    if std::env::var_os("TEST_RUNS_ALONE").is_some() {
        // Ends a test that hangs, for which the parent would wait.
        std::thread::spawn(|| {
            std::thread::sleep(2 * PATIENCE);
            std::process::abort();
        });
        return true;
    }
    let child = Command::new(std::env::current_exe().unwrap())
        .arg(test)
        .env("TEST_RUNS_ALONE", "1")
        .envs(variables.iter().copied())
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&child.stdout);
    assert!(report.contains("ok. 1 passed"), "{report}");
    false
}
