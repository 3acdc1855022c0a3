//! Following a file from a background thread.
//!
//! The thread reads the file by its path at intervals and compares contents. Unlike change
//! notifications or modification times, that sees an edit in place, a rename and a swapped
//! symlink alike, on any file system.

use std::path::{self, Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::{fmt, fs};

use millpond_core::sync::unwind;

use super::change::Change;
use super::pools::Pools;
use super::reload::{Applied, Followers};
use super::settle::{POLL_INTERVAL, Reading, Settler};
use super::writer::WriterWatch;
use crate::config::{ConfigError, ConfigFile, is_blank, read_text, usable_cpus};
use crate::pool::Pool;
use crate::pool::builder::Builder;

impl Pool {
    /// Applies the file to this pool now, and again after each edit until the [`Watcher`] is
    /// dropped.
    ///
    /// The pool follows the table `[pools.<its name>]` if the file has one now, and otherwise the
    /// top-level keys. A key that the file leaves out returns to what a setter of the
    /// [`Builder`](crate::Builder) gave it, and otherwise to its default.
    ///
    /// ```
    /// let pool = millpond::Pool::from_file("pool.toml")?;
    /// let _watcher = pool.watch("pool.toml")?.on_reload(|outcome| match outcome {
    ///     Ok(warnings) => eprintln!("reloaded, with {} warnings", warnings.len()),
    ///     Err(error) => eprintln!("not reloaded: {error}"),
    /// });
    /// # Ok::<(), millpond::ConfigError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the file is unreadable or invalid now, or the watcher's thread cannot be started.
    pub fn watch(&self, path: impl AsRef<Path>) -> Result<Watcher, ConfigError> {
        Watcher::start(path.as_ref(), |file| {
            let name = self.config().name;
            let named = file.pool(&name).is_ok() && file.top_level().name != name;
            Followers::one(self.downgrade(), named.then_some(name))
        })
    }
}

impl Pools {
    /// Applies the file to these pools now, and again after each edit until the [`Watcher`] is
    /// dropped.
    ///
    /// A key that the file leaves out returns to what a setter gave it in [`build`](Self::build),
    /// and otherwise to its default.
    ///
    /// A new table starts a pool, which [`get`](Self::get) then finds. To give it hooks, use
    /// [`watch_with`](Self::watch_with). A pool whose table is removed keeps running with its last
    /// settings, with a warning.
    ///
    /// # Errors
    ///
    /// If the file is unreadable or invalid now, or the watcher's thread cannot be started.
    pub fn watch(&self, path: impl AsRef<Path>) -> Result<Watcher, ConfigError> {
        Watcher::start(path.as_ref(), |_| self.followers(None))
    }

    /// As [`watch`](Self::watch), but passes the name and builder of each pool that it adds through
    /// `customize`, as [`build`](Self::build) does for the first ones.
    ///
    /// If `customize` panics, or its settings are invalid with the file's, the edit is refused. It
    /// is then called for that table again at the next edit.
    ///
    /// ```
    /// use millpond::{Builder, ConfigFile, Pools};
    ///
    /// fn add_hooks(name: &str, builder: Builder) -> Builder {
    ///     let name = name.to_owned();
    ///     builder.on_panic(move |_| eprintln!("a task panicked in {name}"))
    /// }
    ///
    /// let pools = Pools::build(&ConfigFile::load("pool.toml")?, add_hooks)?;
    /// let _watcher = pools.watch_with("pool.toml", add_hooks)?;
    /// # Ok::<(), millpond::ConfigError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`watch`](Self::watch), and if `customize` fails in either way for a table that is
    /// new already.
    pub fn watch_with(
        &self,
        path: impl AsRef<Path>,
        customize: impl FnMut(&str, Builder) -> Builder + Send + 'static,
    ) -> Result<Watcher, ConfigError> {
        Watcher::start(path.as_ref(), |_| self.followers(Some(Box::new(customize))))
    }
}

/// Applies edits of a `pool.toml` to running pools, until it is dropped.
///
/// An edit takes effect about a second after the file stops changing, or later if the file looks
/// unfinished. An invalid, empty or missing file changes nothing in any pool. A watcher does not
/// keep its pools alive.
#[must_use = "the file is watched only until the watcher is dropped"]
pub struct Watcher {
    path: PathBuf,
    status: Arc<Mutex<Status>>,
    stop: mpsc::Sender<()>,
    thread: Option<JoinHandle<()>>,
}

type OnReload = dyn Fn(Result<&[String], &ConfigError>) + Send + Sync;
type OnChange = dyn Fn(&[Change]) + Send + Sync;

#[derive(Default)]
struct Status {
    error: Option<ConfigError>,
    warnings: Vec<String>,
    on_reload: Option<Arc<OnReload>>,
    on_change: Option<Arc<OnChange>>,
}

impl Watcher {
    fn start(
        path: &Path,
        choose: impl FnOnce(&ConfigFile) -> Followers,
    ) -> Result<Watcher, ConfigError> {
        // The working directory may change later. Symlinks stay unresolved, since they may too.
        let path = path::absolute(path)
            .map_err(|cause| ConfigError::unreadable(&cause).within(path.display()))?;
        let writer = WriterWatch::new(&path);
        let text = read_regular_file(&path)?;
        let followers = choose(&ConfigFile::from_text(&path, &text, usable_cpus())?);
        // A file that is valid alone may not be so with what the code set.
        followers.check(&path, &text)?;
        let affinity = followers.affinity();
        let mut poller = Poller {
            followers,
            path: path.clone(),
            status: Arc::default(),
            applied: None,
            writer,
        };
        // The file may have been edited since the pools were built from it.
        poller.apply(&Ok(text.clone()), false);
        // An empty file is valid to start from, though it is not applied.
        if let Some(error) = (lock(&poller.status).error.clone()).filter(|_| !is_blank(&text)) {
            return Err(error);
        }

        let status = Arc::clone(&poller.status);
        let (stop, stopped) = mpsc::channel();
        let builder = thread::Builder::new().name("millpond-watch".into());
        let thread = affinity
            .apply(|| builder.spawn(move || poller.run(text, &stopped)))
            .map_err(|cause| {
                ConfigError::new(format!("cannot start a thread to watch it: {cause}"))
                    .within(path.display())
            })?;
        Ok(Watcher {
            path,
            status,
            stop,
            thread: Some(thread),
        })
    }

    /// Calls `f` once for each later edit: with the file's warnings after it is applied, or with
    /// the reason it was not. A file that is back as it was after an error is reported as applied,
    /// and changes no pool.
    ///
    /// `f` runs on the watcher's thread and replaces any earlier callback. A [`Pool`] clone that it
    /// captures lives as long as the watcher.
    pub fn on_reload(
        self,
        f: impl Fn(Result<&[String], &ConfigError>) + Send + Sync + 'static,
    ) -> Watcher {
        let replaced = lock(&self.status).on_reload.replace(Arc::new(f));
        drop(replaced);
        self
    }

    /// Calls `f` once for each later edit that is applied, with what it changed in the running
    /// pools. That is nothing if only a comment was edited.
    ///
    /// `f` runs on the watcher's thread, just before that of [`on_reload`](Self::on_reload), and
    /// replaces any earlier one.
    ///
    /// ```
    /// let pool = millpond::Pool::from_file("pool.toml")?;
    /// let _watcher = pool.watch("pool.toml")?.on_change(|changes| {
    ///     changes.iter().for_each(|change| eprintln!("{change}"));
    /// });
    /// # Ok::<(), millpond::ConfigError>(())
    /// ```
    pub fn on_change(self, f: impl Fn(&[Change]) + Send + Sync + 'static) -> Watcher {
        let replaced = lock(&self.status).on_change.replace(Arc::new(f));
        drop(replaced);
        self
    }

    /// Why the file as it stands is not applied, or `None` if it is.
    pub fn last_error(&self) -> Option<ConfigError> {
        lock(&self.status).error.clone()
    }

    /// The warnings about the last version of the file that was applied.
    pub fn warnings(&self) -> Vec<String> {
        lock(&self.status).warnings.clone()
    }
}

/// Stops watching. It waits for a reload in progress, so no pool changes afterwards.
impl Drop for Watcher {
    fn drop(&mut self) {
        // These fail only if the thread has already ended.
        let _ = self.stop.send(());
        let current = thread::current().id();
        if let Some(thread) = self
            .thread
            .take()
            .filter(|thread| thread.thread().id() != current)
        {
            let _ = thread.join();
        }
    }
}

impl fmt::Debug for Watcher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Watcher")
            .field("path", &self.path)
            .field("last_error", &self.last_error())
            .finish_non_exhaustive()
    }
}

/// The watcher's thread.
struct Poller {
    path: PathBuf,
    followers: Followers,
    status: Arc<Mutex<Status>>,
    /// The last text that the pools took their settings from.
    applied: Option<String>,
    writer: Option<WriterWatch>,
}

impl Poller {
    fn run(&mut self, first: String, stopped: &mpsc::Receiver<()>) {
        let mut settler = Settler::new(first);
        while stopped.recv_timeout(POLL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
            // Asked first: a writer that closes after the reading may have added to it.
            let writing = self.writer.as_mut().is_some_and(WriterWatch::is_writing);
            if let Some(reading) = settler.observe(read_regular_file(&self.path), writing) {
                // A panic in the application's callback must not end the watching.
                unwind::ignore(|| self.apply(reading, writing));
            }
        }
    }

    fn reload(&mut self, text: String, writing: bool) -> Result<Applied, ConfigError> {
        // The file is back as it was after an error. Applying it would undo a `reconfigure`.
        if self.applied.as_ref() == Some(&text) {
            let (changes, warnings) = (Vec::new(), lock(&self.status).warnings.clone());
            return Ok(Applied { changes, warnings });
        }
        let mut applied = self.followers.reload(&self.path, &text)?;
        if writing {
            applied.warnings.push(format!(
                "{}: its writer has stopped but not closed it, so it may be incomplete; \
                 write a new file and rename it over this one",
                self.path.display()
            ));
        }
        self.applied = Some(text);
        Ok(applied)
    }

    fn apply(&mut self, reading: &Reading, writing: bool) {
        let outcome = reading.clone().and_then(|text| self.reload(text, writing));
        self.followers.set_refused(outcome.is_err());
        let (on_change, on_reload) = {
            let mut status = lock(&self.status);
            status.error = outcome.as_ref().err().cloned();
            if let Ok(applied) = &outcome {
                status.warnings.clone_from(&applied.warnings);
            }
            (status.on_change.clone(), status.on_reload.clone())
        };
        #[cfg(feature = "tracing")]
        trace(&self.path, outcome.as_ref());
        if let (Some(on_change), Ok(applied)) = (on_change, &outcome) {
            unwind::ignore(|| on_change(&applied.changes));
        }
        if let Some(on_reload) = on_reload {
            on_reload(outcome.as_ref().map(|applied| &*applied.warnings));
        }
    }
}

#[cfg(feature = "tracing")]
fn trace(path: &Path, outcome: Result<&Applied, &ConfigError>) {
    let shown = path.display();
    match outcome {
        Ok(Applied { changes, warnings }) => {
            let changes = Vec::from_iter(changes.iter().map(Change::to_string)).join("; ");
            tracing::info!(target: "millpond", path = %shown, %changes, "settings reloaded");
            for warning in warnings {
                crate::config::report_file_warning(path, warning);
            }
        }
        Err(error) => tracing::warn!(target: "millpond", path = %shown, %error, "reload refused"),
    }
}

/// Reading a pipe could block for ever, and with it the watcher's drop.
fn read_regular_file(path: &Path) -> Result<String, ConfigError> {
    if fs::metadata(path).is_ok_and(|metadata| !metadata.is_file()) {
        let mend = "that is not a regular file; give the path of the pool.toml itself";
        return Err(ConfigError::new(mend).within(path.display()));
    }
    read_text(path)
}

fn lock(status: &Mutex<Status>) -> MutexGuard<'_, Status> {
    status.lock().unwrap_or_else(PoisonError::into_inner)
}
