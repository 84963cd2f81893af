//! The best few of many.

use std::collections::BinaryHeap;

#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
pub(crate) struct Scored {
    pub id: u32,
    pub score: f32,
}

impl Scored {
    /// Less for a better one: the higher score, and of two as high the lower id.
    pub fn key(self) -> u64 {
        u64::from(falling((self.score + 0.0).to_bits())) << 32 | u64::from(self.id)
    }

    pub fn of_key(key: u64) -> Self {
        Self { id: key as u32, score: f32::from_bits(falling((key >> 32) as u32)) }
    }
}

/// Makes the bits of a higher `f32` a lower number. It is its own inverse.
#[inline]
fn falling(bits: u32) -> u32 {
    if bits >> 31 == 0 { !bits ^ (1 << 31) } else { bits }
}

pub(crate) struct Top {
    keys: BinaryHeap<u64>,
    len: usize,
    bar: f32,
}

impl Top {
    /// Keeps up to `len` of the scores from `least` up.
    pub fn new(len: usize, least: f32) -> Self {
        Self { keys: BinaryHeap::with_capacity(len), len, bar: least }
    }

    /// A lower score cannot get in.
    #[inline]
    pub fn bar(&self) -> f32 {
        self.bar
    }

    #[inline]
    pub fn offer(&mut self, id: u32, score: f32) {
        if score >= self.bar {
            self.add(Scored { id, score }.key());
        }
    }

    fn add(&mut self, key: u64) {
        if self.keys.len() < self.len {
            self.keys.push(key);
        } else if let Some(mut worst) = self.keys.peek_mut().filter(|worst| key < **worst) {
            *worst = key;
        }
        self.bar = self
            .keys
            .peek()
            .filter(|_| self.keys.len() == self.len)
            .map_or(self.bar, |&worst| Scored::of_key(worst).score);
    }

    pub fn merged(mut self, other: Self) -> Self {
        other.keys.into_iter().for_each(|key| self.add(key));
        self
    }

    /// Best first.
    pub fn into_sorted(self) -> impl Iterator<Item = Scored> {
        let mut keys = self.keys.into_vec();
        keys.sort_unstable();
        keys.into_iter().map(Scored::of_key)
    }
}
