//! An input whose items are numbered.

use super::Split;

/// An input whose items are those of `input`, each with its index.
///
/// ```
/// let lines = ["mill", "", "pond"];
/// let check = |(index, line): (usize, &&str)| if line.is_empty() { Err(index) } else { Ok(()) };
/// assert_eq!(millpond::try_for_each(millpond::enumerate(&lines), check), Err(1));
/// ```
#[inline]
pub fn enumerate<S: Split>(input: S) -> Enumerate<S> {
    Enumerate { first: 0, input }
}

/// The input that [`enumerate`] returns.
#[derive(Clone, Debug)]
#[must_use = "this is only an input: pass it to a loop"]
pub struct Enumerate<S> {
    /// Wraps, in an input of more than `usize::MAX` items.
    first: usize,
    input: S,
}

impl<S: Split> Split for Enumerate<S> {
    type Item = (usize, S::Item);
    type Part = Enumerate<S::Part>;

    #[inline]
    fn split_len(&self) -> usize {
        self.input.split_len()
    }

    #[inline]
    fn split_into(self, mid: usize) -> (Self::Part, Self::Part) {
        let part = |first, input| Enumerate { first, input };
        let (first, (front, rest)) = (self.first, self.input.split_into(mid));
        (part(first, front), part(first.wrapping_add(mid), rest))
    }

    #[inline]
    fn into_items(self) -> impl Iterator<Item = Self::Item> {
        let Self { first, input } = self;
        let items = input.into_items().enumerate();
        items.map(move |(index, item)| (first.wrapping_add(index), item))
    }
}
