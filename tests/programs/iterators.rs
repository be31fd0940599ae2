// Generic iterators and collections, inlined many levels deep.
use std::collections::{BTreeMap, HashMap};

extern "C" {
    /// Microseconds of CPU time.
    fn clock() -> i64;
}

mod demo {
    #[inline(never)]
    pub fn checksum<T: Copy + Into<u64>>(values: &[T]) -> u64 {
        (0..40).fold(0, |sum, round| {
            values.iter().map(|&value| value.into() ^ round).fold(sum, |a: u64, b| a.wrapping_mul(31) ^ b)
        })
    }
}

fn main() {
    let mut total = 0u64;
    while unsafe { clock() } < 400_000 {
        let mut numbers: Vec<u32> = (0..20000u32).map(|n| n.wrapping_mul(2654435761) ^ total as u32).collect();
        numbers.sort();
        let counts: HashMap<u32, usize> = numbers.iter().enumerate().map(|(i, &n)| (n % 999, i)).collect();
        let ordered: BTreeMap<String, usize> = counts.iter().map(|(n, &i)| (n.to_string(), i)).collect();
        total ^= demo::checksum(&numbers) + ordered.len() as u64 % 2;
    }
    println!("{}", total);
}
