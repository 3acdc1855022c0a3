//! Counts the cache lines and locks that each kind of work costs on a simulated machine.

#[cfg(millpond_traffic)]
mod case;
#[cfg(millpond_traffic)]
mod command;
#[cfg(millpond_traffic)]
mod table;
#[cfg(millpond_traffic)]
mod work;

fn main() -> Result<(), String> {
    #[cfg(millpond_traffic)]
    return command::run();
    #[cfg(not(millpond_traffic))]
    Err("run .ci/traffic, which builds this on the simulated machine".into())
}
