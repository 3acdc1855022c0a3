//! Hashing a task's key so that equal integers are one key, whatever their types.
//!
//! Each integer is hashed in a form that depends on its value alone, and whose first byte gives its
//! length, so that neighbours cannot run together.

use std::hash::{BuildHasher, DefaultHasher, Hash, Hasher, RandomState};
use std::mem;
use std::sync::LazyLock;

/// Ends every string. Like 0 to 127, it stands for itself.
const STRING_END: u8 = 0xff;
/// Plus the number of bytes that follow.
const POSITIVE: u8 = 0x80;
const NEGATIVE: u8 = 0xa0;
/// Starts bytes that are hashed as they are. Plus the width of an element, if they may be a slice.
const RAW: u8 = 0xc0;

#[inline]
pub(crate) fn hash(key: impl Hash) -> u64 {
    // Seeded at random, so that nobody can choose keys that collide.
    static SEED: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    let mut hasher = ByValue {
        state: match cfg!(millpond_traffic) {
            // The counts must be the same in every run.
            true => DefaultHasher::new(),
            false => SEED.build_hasher(),
        },
        last: Last::Nothing,
        starts_raw: false,
    };
    key.hash(&mut hasher);
    hasher.finish()
}

struct ByValue {
    state: DefaultHasher,
    last: Last,
    /// Stands for a first [`RAW`], which would slow every string.
    starts_raw: bool,
}

#[derive(Clone, Copy)]
enum Last {
    Nothing,
    /// May be the length of a slice. Its type must make no difference, so any integer counts.
    Length(usize),
    /// Read as a slice with elements this wide, though it may have been a string.
    Slice(u8),
    Bytes,
    Other,
}

impl ByValue {
    #[inline(always)]
    fn integer(&mut self, sign: u8, magnitude: u128) {
        let natural = usize::try_from(magnitude).ok().filter(|_| sign == POSITIVE);
        let last = mem::replace(&mut self.last, natural.map_or(Last::Other, Last::Length));
        if natural == Some(STRING_END.into()) {
            // Or `(1, "a")` and `(1, "a\0")` would be one key.
            if let Last::Slice(width) = last {
                self.state.write_u8(RAW + width);
            }
            self.state.write_u8(STRING_END);
        } else if let Some(small @ ..0x80) = natural {
            self.state.write_u8(small as u8);
        } else if magnitude >> 48 == 0 {
            self.tagged::<7>(sign, magnitude);
        } else if magnitude >> 64 == 0 {
            self.tagged::<9>(sign, magnitude);
        } else {
            self.tagged::<17>(sign, magnitude);
        }
    }

    #[inline(always)]
    fn tagged<const LEN: usize>(&mut self, sign: u8, magnitude: u128) {
        let mut bytes = [sign + (LEN - 1) as u8; LEN];
        bytes[1..].copy_from_slice(&magnitude.to_le_bytes()[..LEN - 1]);
        self.state.write(&bytes);
    }

    /// A slice of integers comes as its length and then its memory, which gives the width of an
    /// element but not its sign. So one with a top bit set has no known value, and stays as bytes.
    fn slice<const WIDTH: usize>(&mut self, bytes: &[u8]) {
        let values = bytes.as_chunks::<WIDTH>().0.iter().map(native_value);
        if values.clone().any(|value| value >> (8 * WIDTH - 1) != 0) {
            self.state.write_u8(RAW + WIDTH as u8);
            self.state.write(bytes);
        } else if WIDTH == 1 {
            self.state.write(bytes);
        } else {
            values.for_each(|value| self.integer(POSITIVE, value));
            self.last = Last::Slice(WIDTH as u8);
        }
    }
}

fn native_value<const WIDTH: usize>(bytes: &[u8; WIDTH]) -> u128 {
    let append = |value: u128, byte: &u8| value << 8 | u128::from(*byte);
    match cfg!(target_endian = "big") {
        true => bytes.iter().fold(0, append),
        false => bytes.iter().rev().fold(0, append),
    }
}

macro_rules! by_value {
    (unsigned $($method:ident $type:ty),*) => {$(
        #[inline(always)]
        fn $method(&mut self, value: $type) {
            self.integer(POSITIVE, value as u128);
        }
    )*};
    (signed $($method:ident $type:ty),*) => {$(
        #[inline(always)]
        fn $method(&mut self, value: $type) {
            let sign = if value < 0 { NEGATIVE } else { POSITIVE };
            self.integer(sign, value.unsigned_abs() as u128);
        }
    )*};
}

impl Hasher for ByValue {
    by_value!(unsigned write_u8 u8, write_u16 u16, write_u32 u32, write_u64 u64, write_u128 u128);
    by_value!(unsigned write_usize usize);
    by_value!(signed write_i8 i8, write_i16 i16, write_i32 i32, write_i64 i64, write_i128 i128);
    by_value!(signed write_isize isize);

    #[inline(always)]
    fn write(&mut self, bytes: &[u8]) {
        match mem::replace(&mut self.last, Last::Other) {
            Last::Length(len) if len == bytes.len() => return self.slice::<1>(bytes),
            Last::Length(len) if len < bytes.len() => match bytes.len() {
                size if size == len.saturating_mul(2) => return self.slice::<2>(bytes),
                size if size == len.saturating_mul(4) => return self.slice::<4>(bytes),
                size if size == len.saturating_mul(8) => return self.slice::<8>(bytes),
                size if size == len.saturating_mul(16) => return self.slice::<16>(bytes),
                _ => self.state.write_u8(RAW),
            },
            Last::Nothing => self.starts_raw = true,
            Last::Bytes => {}
            _ => self.state.write_u8(RAW),
        }
        self.state.write(bytes);
        self.last = Last::Bytes;
    }

    #[inline]
    fn finish(&self) -> u64 {
        self.state.finish() ^ u64::from(self.starts_raw)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::hash;

    macro_rules! hashes {
        ($($key:expr),*) => { [$(hash($key)),*] };
    }

    #[track_caller]
    fn assert_distinct<const N: usize>(count: usize, hashes: [u64; N]) {
        assert_eq!(HashSet::from(hashes).len(), count, "{hashes:x?}");
    }

    #[test]
    fn an_integer_has_one_hash_in_every_type_that_holds_it_and_shares_it_with_no_other() {
        let near_powers = (0..127).flat_map(|bit| [-1, 0, 1].map(|step| (1_i128 << bit) + step));
        let values = HashSet::<i128>::from_iter(near_powers.flat_map(|value| [value, -value]));
        let mut seen = HashSet::from(hashes![u128::MAX, i128::MIN, i128::MIN as u128]);
        assert_eq!(seen.len(), 3);
        for value in values {
            macro_rules! check {
                ($($type:ty)*) => {$(
                    if let Ok(same) = <$type>::try_from(value) {
                        assert_eq!(hash(same), hash(value), "{value}");
                    }
                )*};
            }
            check!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 isize);
            assert!(seen.insert(hash(value)), "{value}");
        }
    }

    #[test]
    fn equal_integers_are_equal_inside_other_values() {
        #[derive(Hash)]
        struct Account<T>(&'static str, Option<T>);
        assert_distinct(1, hashes![(7_u8, -300_i16), (&7_usize, Box::new(-300_i64))]);
        assert_distinct(1, hashes![Account("a", Some(7_u8)), Account("a", Some(7))]);
        assert_distinct(1, hashes![[1_u8, 2], vec![1_i64, 2], &[1_u128, 2][..]]);
        assert_distinct(1, hashes![[300_u16], [300_usize], [&300_i32]]);
        assert_distinct(1, hashes![[0_u8; 0], [0_u64; 0], [&0_u8; 0]]);
        for text in ["", "a", "ab", "é", "abc", "abcd"] {
            for n in 0..5_u8 {
                assert_distinct(1, hashes![(n, text), (usize::from(n), text)]);
            }
        }
    }

    #[test]
    fn different_keys_stay_different() {
        assert_distinct(4, hashes![(1, 0), (0, 1), 1_u64 << 32, 1]);
        assert_distinct(4, hashes![[-1_i8], [255_u32], [-1_i32], [u32::MAX as u64]]);
        assert_distinct(3, hashes![[1_u8, 0], [1_u16], [1_u16, 0, 0]]);
        assert_distinct(2, hashes![(1_usize, "a"), (1_usize, "a\0")]);
        assert_distinct(4, hashes!["a", (97, 255), ("a", ""), ("", "a")]);
    }
}
