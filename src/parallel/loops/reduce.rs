//! Merging a loop's values in an order that depends only on their number.
//!
//! The values are the leaves of a binary tree. Each node of height `h` stands for the `2^h` values
//! from a multiple of `2^h` on, and is the merge of its two halves. However threads divide the
//! input, they make the same nodes. At the end, the few that have no parent are merged from the left.

use std::convert::Infallible;
use std::mem;

use super::body::Body;
use super::piece::Position;
use crate::contained::Contained;
use crate::parallel::split::Split;

const TOO_FEW: &str = "a `Split` gave fewer items than its length";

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
        macro_rules! pair {
            ($half:expr) => {
                (self.merge)($half, $half)
            };
        }
        for mut rest in parts {
            let mut len = rest.split_len();
            // Makes a node from a *block* of values in one go, in registers.
            macro_rules! add_block {
                ($height:literal, $leaf:ident => $tree:expr) => {{
                    let block;
                    (block, rest) = rest.split_into(1 << $height);
                    let mut items = block.into_items();
                    let mut $leaf = || (self.f)(items.next().expect(TOO_FEW));
                    nodes.push($height, $tree, self.merge);
                    len -= 1 << $height;
                }};
            }
            while has_blocks && len >= 4 {
                match nodes.end.trailing_zeros().min(len.ilog2()) {
                    4.. => add_block!(4, leaf => pair!(pair!(pair!(pair!(leaf()))))),
                    2.. => add_block!(2, leaf => pair!(pair!(leaf()))),
                    _ => add_block!(0, leaf => leaf()),
                }
            }
            (rest.into_items()).for_each(|item| nodes.push(0, (self.f)(item), self.merge));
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
