//! Parquet's ways to store small numbers: varints, packed bits, and runs of either kind.

/// Packed runs come in eights. Fewer repeats than this are not worth a run of their own.
const REPEATS_MIN: usize = 32;

pub fn varint(mut number: u64, out: &mut Vec<u8>) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

pub fn signed_varint(number: i64, out: &mut Vec<u8>) {
    varint(((number << 1) ^ (number >> 63)) as u64, out);
}

/// Gives a number of bits that [`pack`] takes, and that holds every bit of `all`.
pub fn width_for(all: u64) -> usize {
    match 64 - all.leading_zeros() as usize {
        57.. => 64,
        width => width,
    }
}

/// Appends `width` bits for each of `numbers`, lowest first, and zeros up to a multiple of eight numbers.
#[inline(always)]
pub fn pack<T: Copy + Into<u64>>(numbers: &[T], width: usize, out: &mut Vec<u8>) {
    match width {
        ..=7 => pack_joined::<T, 8>(numbers, width, out),
        8..=14 => pack_joined::<T, 4>(numbers, width, out),
        15..=28 => pack_joined::<T, 2>(numbers, width, out),
        _ => pack_joined::<T, 1>(numbers, width, out),
    }
}

/// Each store must wait for the one before, so as many numbers as fit in a word are joined first.
#[inline(always)]
fn pack_joined<T: Copy + Into<u64>, const JOINED: usize>(numbers: &[T], width: usize, out: &mut Vec<u8>) {
    let start = out.len();
    let length = numbers.len().div_ceil(8) * width;
    out.resize(start + length + 8, 0);
    let room = &mut out[start..];
    let mut at = 0;
    let mut held = 0u64;
    let mut held_bits = 0;
    let (groups, rest) = numbers.as_chunks::<JOINED>();
    // A whole word is stored each time and the next overwrites its spare bytes, which takes no branch.
    for group in groups {
        held |= join(group, width) << held_bits;
        held_bits += width * JOINED;
        room[at..at + 8].copy_from_slice(&held.to_le_bytes());
        at += held_bits / 8;
        held = held.unbounded_shr(held_bits as u32 & !7);
        held_bits %= 8;
    }
    room[at..at + 8].copy_from_slice(&(held | join(rest, width) << held_bits).to_le_bytes());
    out.truncate(start + length);
}

#[inline(always)]
fn join<T: Copy + Into<u64>>(numbers: &[T], width: usize) -> u64 {
    numbers.iter().enumerate().fold(0, |all, (index, number)| all | (*number).into() << (index * width))
}

pub fn begin_packed_run(eights: usize, out: &mut Vec<u8>) {
    varint((eights as u64) << 1 | 1, out);
}

pub fn repeated_run(number: u16, width: usize, count: usize, out: &mut Vec<u8>) {
    varint((count as u64) << 1, out);
    out.extend_from_slice(&number.to_le_bytes()[..width.div_ceil(8)]);
}

/// Appends `numbers` as repeated and packed runs.
pub fn runs(numbers: &[u16], width: usize, out: &mut Vec<u8>) {
    let packed_run = |numbers: &[u16], out: &mut Vec<u8>| {
        if !numbers.is_empty() {
            begin_packed_run(numbers.len().div_ceil(8), out);
            pack(numbers, width, out);
        }
    };
    let mut written = 0;
    let mut at = 0;
    while let Some(next) = numbers[at..].first_chunk::<REPEATS_MIN>() {
        if *next != [next[0]; REPEATS_MIN] {
            at += REPEATS_MIN;
            continue;
        }
        let count = numbers[at..].iter().take_while(|number| **number == next[0]).count();
        packed_run(&numbers[written..at], out);
        repeated_run(next[0], width, count, out);
        at += count;
        written = at;
    }
    packed_run(&numbers[written..], out);
}
