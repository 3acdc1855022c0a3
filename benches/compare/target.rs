//! What millpond is asked to achieve in a row.

use std::fmt;

use crate::contender::Contender;

#[derive(Clone, Copy)]
pub enum Target {
    /// At least this many times as fast as the named contender, or as the best of the named group.
    Times(f64, &'static str),
    /// A median below this value, which the text spells with its unit.
    Under(f64, &'static str),
}

/// A target held against one run.
pub struct Verdict {
    pub target: Target,
    /// The ratio or the value. `None` if a contender that it needs did not run.
    pub measured: Option<f64>,
}

impl Target {
    pub fn judge(self, medians: &[(Contender, f64)]) -> Verdict {
        let best = |name| {
            let named = medians.iter().filter(|(who, _)| who.answers_to(name));
            named.map(|&(_, median)| median).reduce(f64::min)
        };
        let ours = best("millpond");
        let measured = match self {
            Self::Times(_, peer) => best(peer).zip(ours).map(|(theirs, ours)| theirs / ours),
            Self::Under(..) => ours,
        };
        Verdict {
            target: self,
            measured: measured.filter(|number| number.is_finite()),
        }
    }
}

impl Verdict {
    pub fn met(&self) -> Option<bool> {
        self.measured.map(|measured| match self.target {
            Target::Times(ratio, _) => measured >= ratio,
            Target::Under(limit, _) => measured < limit,
        })
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Times(ratio, "peers") => write!(f, "{ratio}x the fastest peer"),
            Self::Times(ratio, peer) => write!(f, "{ratio}x {peer}"),
            Self::Under(_, limit) => write!(f, "under {limit}"),
        }
    }
}
