//! The account of which threads hold each cache line.
//!
//! A line *passes* when a thread reads one that only others hold, or writes one that any other
//! holds. A write takes it from all the others, and caches never fill.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasherDefault, Hasher};
use std::panic::Location;
use std::ptr;

use super::heap;
use super::machine::{self, cost};

pub(super) const LINE: usize = 64;

type Site = &'static Location<'static>;

#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub transfers: u64,
    pub locks: u64,
    pub accesses: u64,
}

#[derive(Clone, Copy, Default)]
pub struct Line {
    pub transfers: u64,
    pub last_writer: Option<Site>,
    /// A bit for each thread.
    holders: [u64; 4],
}

pub struct Traffic {
    /// By the place in the source that made the access.
    pub sites: BTreeMap<Location<'static>, Counts>,
    /// Busiest first.
    pub lines: Vec<Line>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Access {
    Read,
    Write,
    Lock,
}

/// The standard hasher would take most of the running time.
#[derive(Default)]
struct AddressHasher(u64);

impl Hasher for AddressHasher {
    fn write(&mut self, _: &[u8]) {
        unreachable!("the keys are addresses");
    }

    fn write_usize(&mut self, address: usize) {
        self.0 = (address as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    }

    fn finish(&self) -> u64 {
        self.0.rotate_left(32)
    }
}

type ByAddress<T> = HashMap<usize, T, BuildHasherDefault<AddressHasher>>;

#[derive(Default)]
struct Account {
    /// In the order of first use, which breaks ties the same way in every run.
    lines: Vec<Line>,
    indices: ByAddress<usize>,
    sites: ByAddress<(Site, Counts)>,
}

std::thread_local! {
    static ACCOUNT: RefCell<Account> = RefCell::default();
}

impl Account {
    fn record(&mut self, line: usize, access: Access, site: Site) {
        let index = *self.indices.entry(line).or_insert_with(|| {
            self.lines.push(Line::default());
            self.lines.len() - 1
        });
        let line = &mut self.lines[index];
        let (word, bit) = (machine::current() / 64, 1 << (machine::current() % 64));
        let mut alone = [0; 4];
        *alone.get_mut(word).expect("at most 256 simulated threads") = bit;
        let is_elsewhere = line.holders != [0; 4] && line.holders != alone;
        let passes = is_elsewhere && (access != Access::Read || line.holders[word] & bit == 0);
        if access == Access::Read {
            line.holders[word] |= bit;
        } else {
            (line.holders, line.last_writer) = (alone, Some(site));
        }
        let entry = self.sites.entry(ptr::from_ref(site).addr());
        let (_, counts) = entry.or_insert((site, Counts::default()));
        counts.accesses += 1;
        counts.locks += u64::from(access == Access::Lock);
        if passes {
            counts.transfers += 1;
            line.transfers += 1;
            machine::charge(cost::TRANSFER);
        }
    }
}

/// Waits for this thread's turn, and counts an access that the caller then makes at once.
///
/// The layout of a stack varies with the compiler, so there each value has a line to itself.
pub(super) fn touch<T>(value: *const T, access: Access, site: Site) {
    machine::spend(cost::ACCESS);
    let address = value.addr();
    ACCOUNT.with_borrow_mut(|account| {
        if !heap::contains(address) {
            return account.record(address, access, site);
        }
        for line in (address / LINE * LINE..address + size_of::<T>()).step_by(LINE) {
            account.record(line, access, site);
        }
    });
}

/// Makes a later value at the same place on a stack start afresh.
pub(super) fn forget<T>(value: *const T) {
    if !heap::contains(value.addr()) {
        ACCOUNT.with_borrow_mut(|account| account.indices.remove(&value.addr()));
    }
}

/// The traffic of all threads while this one runs `work`.
pub fn count(work: impl FnOnce()) -> Traffic {
    ACCOUNT.with_borrow_mut(|account| {
        account.sites.clear();
        account.lines.iter_mut().for_each(|line| line.transfers = 0);
    });
    work();
    ACCOUNT.with_borrow(|account| {
        let mut sites = BTreeMap::<_, Counts>::new();
        // Each copy of generic code has its own copy of a location.
        for (site, counts) in account.sites.values() {
            let sum = sites.entry(**site).or_default();
            sum.transfers += counts.transfers;
            sum.locks += counts.locks;
            sum.accesses += counts.accesses;
        }
        let passed = account.lines.iter().filter(|line| line.transfers > 0);
        let mut lines: Vec<_> = passed.copied().collect();
        lines.sort_by_key(|line| std::cmp::Reverse(line.transfers));
        Traffic { sites, lines }
    })
}
