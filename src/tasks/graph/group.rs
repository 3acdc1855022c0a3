//! The parts of a dependent task's input that are made of other parts.

#![allow(
    unnameable_types,
    missing_debug_implementations,
    reason = "these are the hidden part of `Dependency`"
)]

use std::mem;

use millpond_core::task::TaskError;
use millpond_core::task::dependent::{Input, Linker, Part, Unwanted, Upstream, Verdict};

use crate::contained::Contained;

/// For each member of a group, how many leaves it and those before it have.
struct Ends<E>(E);

impl<E: AsRef<[u32]> + AsMut<[u32]>> Ends<E> {
    #[inline]
    fn members(&self) -> usize {
        self.0.as_ref().len()
    }

    #[inline]
    fn set(&mut self, member: usize, end: u32) {
        self.0.as_mut()[member] = end;
    }

    #[inline]
    fn start(&self, member: usize) -> u32 {
        member.checked_sub(1).map_or(0, |it| self.0.as_ref()[it])
    }

    /// The member that has this leaf, and the leaf's number there.
    #[inline]
    fn find(&self, leaf: u32) -> (usize, u32) {
        let (ends, guess) = (self.0.as_ref(), leaf as usize);
        // Most members have one leaf.
        let member = match ends.get(guess) {
            Some(&end) if (self.start(guess)..end).contains(&leaf) => guess,
            _ => ends.partition_point(|&end| end <= leaf),
        };
        (member, leaf - self.start(member))
    }

    fn next_open(
        &self,
        from: u32,
        mut in_member: impl FnMut(usize, u32) -> Option<(u32, Upstream)>,
    ) -> Option<(u32, Upstream)> {
        (self.find(from).0..self.members()).find_map(|member| {
            let start = self.start(member);
            let (leaf, task) = in_member(member, from.saturating_sub(start))?;
            Some((start + leaf, task))
        })
    }
}

/// A tuple or a `Vec` of inputs.
pub trait Members: Send + 'static {
    type Output;

    fn member(&mut self, at: usize) -> &mut dyn Part;

    fn take(self) -> Self::Output;
}

impl<I: Input> Members for Vec<I> {
    type Output = Vec<I::Output>;

    #[inline]
    fn member(&mut self, at: usize) -> &mut dyn Part {
        &mut self[at]
    }

    fn take(self) -> Self::Output {
        self.into_iter().map(I::take).collect()
    }
}

macro_rules! for_each_tuple {
    ($implement:ident) => {
        $implement! {
            1: A 0;
            2: A 0 B 1;
            3: A 0 B 1 C 2;
            4: A 0 B 1 C 2 D 3;
            5: A 0 B 1 C 2 D 3 E 4;
            6: A 0 B 1 C 2 D 3 E 4 F 5;
            7: A 0 B 1 C 2 D 3 E 4 F 5 G 6;
            8: A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7;
            9: A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8;
            10: A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9;
            11: A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10;
            12: A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10 L 11;
        }
    };
}
pub(super) use for_each_tuple;

macro_rules! members {
    ($($count:literal: $($member:ident $at:tt)+;)+) => {$(
        impl<$($member: Input),+> Members for ($($member,)+) {
            type Output = ($($member::Output,)+);

            #[inline]
            fn member(&mut self, at: usize) -> &mut dyn Part {
                match at {
                    $($at => &mut self.$at,)+
                    _ => unreachable!("it has {} members", $count),
                }
            }

            #[inline]
            fn take(self) -> Self::Output {
                ($(self.$at.take(),)+)
            }
        }
    )+};
}

for_each_tuple!(members);

/// Succeeds when all its members have, and fails with the first that fails.
pub struct All<M, E> {
    members: M,
    ends: Ends<E>,
    open: usize,
}

impl<M, E: AsRef<[u32]>> All<M, E> {
    /// `ends` has a slot for each member.
    #[inline]
    pub(super) fn new(members: M, ends: E) -> Self {
        let (open, ends) = (ends.as_ref().len(), Ends(ends));
        Self {
            members,
            ends,
            open,
        }
    }
}

impl<M: Members, E: AsRef<[u32]> + AsMut<[u32]> + Send + 'static> Part for All<M, E> {
    #[inline]
    fn link(&mut self, linker: &mut Linker<'_>) -> Verdict {
        let start = linker.leaves();
        for at in 0..self.ends.members() {
            match self.members.member(at).link(linker) {
                Some(Ok(())) => self.open -= 1,
                None => {}
                failure => return failure,
            }
            self.ends.set(at, linker.leaves() - start);
        }
        (self.open == 0).then_some(Ok(()))
    }

    #[inline]
    fn note(&mut self, leaf: u32, unwanted: &mut Unwanted) -> Verdict {
        let (at, leaf) = self.ends.find(leaf);
        if let Err(error) = self.members.member(at).note(leaf, unwanted)? {
            return Some(Err(error));
        }
        self.open -= 1;
        (self.open == 0).then_some(Ok(()))
    }

    fn next_open(&mut self, from: u32) -> Option<(u32, Upstream)> {
        (self.ends).next_open(from, |at, from| self.members.member(at).next_open(from))
    }
}

impl<M: Members, E: AsRef<[u32]> + AsMut<[u32]> + Send + 'static> Input for All<M, E> {
    type Output = M::Output;

    #[inline]
    fn take(self) -> M::Output {
        self.members.take()
    }
}

/// Succeeds with the first member that does, and fails when all have.
pub struct Any<I> {
    /// `None` for one that has failed. Empty once there is a winner.
    members: Vec<Option<I>>,
    ends: Ends<Box<[u32]>>,
    open: usize,
    winner: Option<I>,
    first_error: Option<Contained<TaskError>>,
}

impl<I: Input> Any<I> {
    pub(super) fn new(members: impl Iterator<Item = I>) -> Self {
        let members: Vec<_> = members.map(Some).collect();
        Self {
            ends: Ends(vec![0; members.len()].into()),
            open: members.len(),
            members,
            winner: None,
            first_error: None,
        }
    }

    fn count(&mut self, at: usize, verdict: Verdict, unwanted: &mut Unwanted) -> Verdict {
        let (verdict, member) = (verdict?, self.members[at].take());
        let Err(error) = verdict else {
            self.winner = member;
            unwanted.push((mem::take(&mut self.members), self.first_error.take()));
            return Some(Ok(()));
        };
        unwanted.push(member);
        match self.first_error {
            Some(_) => unwanted.push(error),
            None => self.first_error = Some(Contained::new(error)),
        }
        self.open -= 1;
        let error = self.first_error.take_if(|_| self.open == 0)?;
        Some(Err(error.into_inner()))
    }
}

impl<I: Input> Part for Any<I> {
    fn link(&mut self, linker: &mut Linker<'_>) -> Verdict {
        if self.members.is_empty() {
            return Some(Err(TaskError::Cancelled));
        }
        let start = linker.leaves();
        (0..self.members.len()).find_map(|at| {
            let verdict = self.members[at].as_mut()?.link(linker);
            self.ends.set(at, linker.leaves() - start);
            self.count(at, verdict, linker.unwanted())
        })
    }

    fn note(&mut self, leaf: u32, unwanted: &mut Unwanted) -> Verdict {
        let (at, leaf) = self.winner.is_none().then(|| self.ends.find(leaf))?;
        let verdict = self.members[at].as_mut()?.note(leaf, unwanted);
        self.count(at, verdict, unwanted)
    }

    fn next_open(&mut self, from: u32) -> Option<(u32, Upstream)> {
        let in_member = |at: usize, from| self.members[at].as_mut()?.next_open(from);
        let (leaf, mut task) =
            (self.winner.is_none()).then(|| self.ends.next_open(from, in_member))??;
        task.is_optional |= self.open > 1;
        Some((leaf, task))
    }
}

impl<I: Input> Input for Any<I> {
    type Output = I::Output;

    fn take(self) -> I::Output {
        self.winner.expect("it has succeeded").take()
    }
}

/// Succeeds however its one member ends.
pub struct Recovered<I>(Result<I, Contained<TaskError>>);

impl<I: Input> Recovered<I> {
    pub(super) fn new(member: I) -> Self {
        Self(Ok(member))
    }

    fn recover(&mut self, verdict: Verdict, unwanted: &mut Unwanted) -> Verdict {
        if let Err(error) = verdict? {
            unwanted.push(mem::replace(&mut self.0, Err(Contained::new(error))));
        }
        Some(Ok(()))
    }
}

impl<I: Input> Part for Recovered<I> {
    fn link(&mut self, linker: &mut Linker<'_>) -> Verdict {
        let verdict = self.0.as_mut().ok()?.link(linker);
        self.recover(verdict, linker.unwanted())
    }

    fn note(&mut self, leaf: u32, unwanted: &mut Unwanted) -> Verdict {
        let verdict = self.0.as_mut().ok()?.note(leaf, unwanted);
        self.recover(verdict, unwanted)
    }

    fn next_open(&mut self, from: u32) -> Option<(u32, Upstream)> {
        self.0.as_mut().ok()?.next_open(from)
    }
}

impl<I: Input> Input for Recovered<I> {
    type Output = Result<I::Output, TaskError>;

    fn take(self) -> Self::Output {
        self.0.map(I::take).map_err(Contained::into_inner)
    }
}
