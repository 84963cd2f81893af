//! The ceiling on the process's resident size.

use std::path::Path;

use crate::error::{Error, MemoryBound, Result};
use crate::system_memory::{read_available_address_space, read_cgroup_available_bytes};

pub(crate) const MIB: usize = 1 << 20;

/// The program's own code, stacks and small allocations.
const PROGRAM: u64 = 11 << 20;
/// One part in this many is kept for the threads, so that no plan depends on their number.
const THREAD_PART: u64 = 16;
/// A thread's stack, allocator arena, zstd context and task buffers.
const PER_THREAD: u64 = 512 << 10;
/// The default where the system does not say what it has.
const UNKNOWN_SYSTEM: u64 = 1 << 30;
/// Address space for each byte of the budget. Tables reserve up to twice the budget before they are touched, thread
/// stacks take a quarter of it, and malloc arenas up to a half.
const ADDRESS_SPACE_FACTOR: u64 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Budget {
    bytes: u64,
    /// The part that an interpreter around the program has taken.
    host: u64,
}

impl Budget {
    /// Below this, every command refuses.
    pub const LEAST: u64 = 32 << 20;

    pub fn new(bytes: u64) -> Result<Self> {
        Self::shared(bytes, 0)
    }

    /// So many bytes, of which `host` are not ours to spend.
    pub fn shared(bytes: u64, host: u64) -> Result<Self> {
        let host = host.next_multiple_of(MIB as u64);
        if bytes < Self::LEAST + host {
            return Err(Error::Memory {
                work: "segmill".into(),
                budget: bytes,
                needed: Self::LEAST + host,
                bound: MemoryBound::Lower,
            });
        }
        Ok(Self { bytes: bytes - host, host })
    }

    /// [`Budget::try_from_system`], or the least budget if the system's limits cannot be read.
    pub fn from_system() -> Self {
        Self::try_from_system().unwrap_or(Self { bytes: Self::LEAST, host: 0 })
    }

    /// Half of what the machine and the process's cgroups have available, so that the rest serves as page cache; and at
    /// most a quarter of the address space that `ulimit` leaves.
    ///
    /// # Errors
    /// If a file of `/proc` or of a cgroup exists, and cannot be read or parsed.
    pub fn try_from_system() -> Result<Self> {
        let machine_bytes = sysinfo::System::new().map_or(UNKNOWN_SYSTEM, |mut system| {
            system.refresh_memory();
            system.available_memory() / 2
        });
        let cgroup_bytes = read_cgroup_available_bytes(Path::new("/"))?.map(|bytes| bytes / 2);
        let mappable_bytes = read_available_address_space(Path::new("/"))?.map(|bytes| bytes / ADDRESS_SPACE_FACTOR);
        let bytes = cgroup_bytes.into_iter().chain(mappable_bytes).fold(machine_bytes, u64::min);
        Ok(Self { bytes: bytes.max(Self::LEAST), host: 0 })
    }

    pub fn bytes(self) -> u64 {
        self.bytes + self.host
    }

    /// What a plan may spend on its buffers, tables and mapped windows.
    pub(crate) fn spare(self) -> usize {
        (self.bytes - self.bytes / THREAD_PART - PROGRAM) as usize
    }

    /// The least budget, in whole MiB, that has `spare` bytes to spend.
    pub(crate) fn with_spare(self, spare: usize) -> Self {
        let bytes = (spare as u64 + PROGRAM).div_ceil(THREAD_PART - 1) * THREAD_PART;
        Self { bytes: bytes.next_multiple_of(MIB as u64).max(Self::LEAST), ..self }
    }

    /// What is left after `bytes` for `work`, or a refusal that names the budget that this check accepts.
    pub(crate) fn after(self, bytes: usize, work: impl FnOnce() -> String) -> Result<usize> {
        self.spare().checked_sub(bytes).ok_or_else(|| self.refusal(bytes, work()))
    }

    pub(crate) fn refusal(self, bytes: usize, work: String) -> Error {
        Error::Memory { work, budget: self.bytes(), needed: self.with_spare(bytes).bytes(), bound: MemoryBound::Lower }
    }

    /// The resident size to expect from a plan that spends `bytes`.
    pub(crate) fn expected(self, bytes: usize) -> u64 {
        (bytes as u64 + PROGRAM + rayon::current_num_threads() as u64 * PER_THREAD).min(self.bytes) + self.host
    }

    pub(crate) fn most_threads(self) -> usize {
        (self.bytes / THREAD_PART / PER_THREAD).min(1024) as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_names_the_least_budget_that_is_accepted() {
        for bytes in (35 * MIB..900 * MIB).step_by(7_654_321) {
            let budget = |total| Budget::shared(total, bytes as u64 % 3 * 5_000_000).unwrap();
            let refusal = budget(42 << 20).after(bytes, String::new);
            let Err(Error::Memory { needed, .. }) = refusal else { panic!("{bytes} bytes were accepted") };
            assert!(budget(needed).after(bytes, String::new).is_ok());
            assert!(budget(needed - 2 * MIB as u64).after(bytes, String::new).is_err());
        }
    }
}
