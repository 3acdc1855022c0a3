//! Merging a loop's values in an order that depends only on their number.
//!
//! The values are the leaves of a binary tree. Each node of height `h` stands for the `2^h` values
//! from a multiple of `2^h` on, and is the merge of its two halves. However threads divide the
//! input, they make the same nodes. At the end, the few that have no parent are merged from the left.

use std::convert::Infallible;
use std::mem;

use super::body::Body;
use super::piece::Position;
use crate::parallel::contained::Contained;
use crate::parallel::split::Split;

/// Nodes of this height are made in one go, in registers.
const BLOCK_HEIGHT: u32 = 4;
const BLOCK: usize = 1 << BLOCK_HEIGHT;

/// The highest nodes that lie wholly within a run of values, from left to right.
pub(super) struct Nodes<A> {
    /// Wraps only in a loop that could never end.
    end: u64,
    nodes: Vec<(u32, Contained<A>)>,
}

impl<A> Nodes<A> {
    pub(super) fn new(start: Position) -> Self {
        let (end, nodes) = (start as u64, Vec::with_capacity(8));
        Self { end, nodes }
    }

    #[inline]
    fn push(&mut self, mut height: u32, mut value: A, merge: &impl Fn(A, A) -> A) {
        self.end = self.end.wrapping_add(1 << height);
        while self.end.trailing_zeros() > height
            && let Some((_, left)) = self.nodes.pop_if(|left| left.0 == height)
        {
            (height, value) = (height + 1, merge(left.into_inner(), value));
        }
        self.nodes.push((height, Contained::new(value)));
    }

    pub(super) fn into_value(self, merge: impl Fn(A, A) -> A) -> Option<A> {
        let values = self.nodes.into_iter().map(|node| node.1.into_inner());
        values.reduce(merge)
    }
}

pub(super) struct Reduce<'a, F, M> {
    pub(super) f: &'a F,
    pub(super) merge: &'a M,
}

impl<F, M> Reduce<'_, F, M> {
    #[inline(always)]
    fn block<T, A>(&self, mut items: impl Iterator<Item = T>) -> A
    where
        F: Fn(T) -> A,
        M: Fn(A, A) -> A,
    {
        let mut leaf = || (self.f)(items.next().expect("a `Split` gave too few items"));
        macro_rules! pair {
            ($half:expr) => {
                (self.merge)($half, $half)
            };
        }
        pair!(pair!(pair!(pair!(leaf()))))
    }
}

impl<P: Split<Part = P>, A: Send, F, M> Body<P> for Reduce<'_, F, M>
where
    F: Fn(P::Item) -> A + Sync,
    M: Fn(A, A) -> A + Sync,
{
    type Total = Nodes<A>;
    type Error = Infallible;

    #[inline]
    fn add(
        &self,
        total: &mut Option<Nodes<A>>,
        start: Position,
        parts: impl Iterator<Item = P>,
    ) -> Result<(), Infallible> {
        let nodes = total.get_or_insert_with(|| Nodes::new(start));
        // A block holds several values on the stack, where unwinding would drop them.
        let has_blocks = !mem::needs_drop::<A>() && size_of::<A>() <= 64;
        let add_singly = |nodes: &mut Nodes<A>, part: P| {
            (part.into_items()).for_each(|item| nodes.push(0, (self.f)(item), self.merge));
        };
        for mut part in parts {
            let (len, unaligned) = (part.split_len(), nodes.end.wrapping_neg() as usize % BLOCK);
            if has_blocks && len >= unaligned + BLOCK {
                let (front, mut rest) = part.split_into(unaligned);
                add_singly(nodes, front);
                for _ in 0..(len - unaligned) / BLOCK {
                    let block;
                    (block, rest) = rest.split_into(BLOCK);
                    nodes.push(BLOCK_HEIGHT, self.block(block.into_items()), self.merge);
                }
                part = rest;
            }
            add_singly(nodes, part);
        }
        Ok(())
    }

    fn merge(&self, left: &mut Option<Nodes<A>>, right: &mut Option<Nodes<A>>) {
        if let (Some(left), Some(right)) = (left, right) {
            for (height, value) in right.nodes.drain(..) {
                left.push(height, value.into_inner(), self.merge);
            }
        }
    }
}
