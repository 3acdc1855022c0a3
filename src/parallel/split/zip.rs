//! Pairs and triples of inputs, taken in step.
//!
//! The surplus of a longer input stays with the last part, until that is iterated or dropped.

use super::Split;

impl<A: Split, B: Split> Split for (A, B) {
    type Item = (A::Item, B::Item);
    type Part = (A::Part, B::Part);

    #[inline]
    fn split_len(&self) -> usize {
        self.0.split_len().min(self.1.split_len())
    }

    #[inline]
    fn split_into(self, mid: usize) -> (Self::Part, Self::Part) {
        let (a_front, a_rest) = self.0.split_into(mid);
        let (b_front, b_rest) = self.1.split_into(mid);
        ((a_front, b_front), (a_rest, b_rest))
    }

    #[inline]
    fn into_items(self) -> impl Iterator<Item = Self::Item> {
        let len = self.split_len();
        let ((a, b), surplus) = self.split_into(len);
        // Left to the iterator, it would drop as `fold` returns, where a panic leaks the result.
        drop(surplus);
        a.into_items().zip(b.into_items())
    }
}

impl<A: Split, B: Split, C: Split> Split for (A, B, C) {
    type Item = (A::Item, B::Item, C::Item);
    type Part = (A::Part, B::Part, C::Part);

    #[inline]
    fn split_len(&self) -> usize {
        let (a, b, c) = self;
        a.split_len().min(b.split_len()).min(c.split_len())
    }

    #[inline]
    fn split_into(self, mid: usize) -> (Self::Part, Self::Part) {
        let (a_front, a_rest) = self.0.split_into(mid);
        let (b_front, b_rest) = self.1.split_into(mid);
        let (c_front, c_rest) = self.2.split_into(mid);
        ((a_front, b_front, c_front), (a_rest, b_rest, c_rest))
    }

    #[inline]
    fn into_items(self) -> impl Iterator<Item = Self::Item> {
        let (a, b, c) = self;
        ((a, b), c).into_items().map(|((a, b), c)| (a, b, c))
    }
}
