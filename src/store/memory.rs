//! Anonymous memory whose resident size is known.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::path::Path;

use bytemuck::Pod;
use memmap2::MmapMut;

use crate::error::{IoContext, Result};

/// An array may end in one that it only partly uses.
pub(crate) const HUGE_PAGE: usize = 2 << 20;

/// A zeroed, page-aligned array that costs nothing until it is touched, and leaves the process when dropped.
pub(crate) struct Pages<T> {
    map: MmapMut,
    len: usize,
    element: PhantomData<T>,
}

impl<T: Pod> Pages<T> {
    pub fn zeroed(len: usize) -> Result<Self> {
        let map = MmapMut::map_anon((len * size_of::<T>()).max(1)).doing("allocate", Path::new("memory"))?;
        // Tables are read at random, so huge pages save most of their TLB misses. It is only a hint.
        #[cfg(target_os = "linux")]
        let _ = map.advise(memmap2::Advice::HugePage);
        Ok(Self { map, len, element: PhantomData })
    }
}

impl<T: Pod> Deref for Pages<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(&self.map[..self.len * size_of::<T>()])
    }
}

impl<T: Pod> DerefMut for Pages<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.map[..self.len * size_of::<T>()])
    }
}

/// Makes the allocator hand large blocks back to the system when they are freed.
///
/// glibc otherwise keeps blocks of up to 32 MiB, and one stage's buffers would count against the next one's budget.
/// This is a setting of the whole process, so it is the program's to make.
pub fn return_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: mallopt only sets a parameter of the allocator, under the allocator's own lock.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 128 << 10);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 128 << 10);
    }
}

/// Keeps the allocator's arenas within an eighth of the address space, if `ulimit` limits that.
///
/// glibc reserves 64 MiB for an arena, and by default makes one for each thread. This is a setting of the whole
/// process, and has no effect once nine arenas exist.
pub fn limit_malloc_arenas() -> Result<()> {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    if let Some(bytes) = crate::system_memory::read_available_address_space(Path::new("/"))? {
        const ARENA_BYTES: u64 = 64 << 20;
        // The main arena grows on demand, and reserves nothing.
        let arena_count = 1 + (bytes / 8 / ARENA_BYTES).min(1024);
        // SAFETY: mallopt only sets a parameter of the allocator, under the allocator's own lock.
        unsafe { libc::mallopt(libc::M_ARENA_MAX, arena_count as libc::c_int) };
    }
    Ok(())
}

/// Undoes [`return_freed_memory`], by setting the limits that glibc works its way up to by itself.
pub fn keep_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: as above.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 32 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 64 << 20);
    }
}

/// Hands back the small blocks that have been freed, and the code that has run, before a stage that may take the whole budget.
pub(crate) fn shed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        super::code::release();
        // SAFETY: malloc_trim touches only free memory, under the allocator's own locks.
        unsafe { libc::malloc_trim(0) };
    }
}

/// Makes the resident size of the program's code the same however the system's cache holds its file.
///
/// It too is a setting of the whole process.
pub fn map_code_in_pieces() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    super::code::divide();
}

/// Starts loading the cache line of `slice[index]`. Any index is allowed.
#[inline(always)]
pub(crate) fn prefetch<T>(slice: &[T], index: usize) {
    let address = slice.as_ptr().wrapping_add(index);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults and changes nothing, whatever the address.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: as above.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    let _ = address;
}

/// The same, and takes the line away from other processors.
#[inline(always)]
pub(crate) fn prefetch_to_write<T>(slice: &[T], index: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: as above. The few processors that lack the instruction ignore it.
    unsafe {
        let address = slice.as_ptr().wrapping_add(index);
        std::arch::asm!("prefetchw [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    #[cfg(not(target_arch = "x86_64"))]
    prefetch(slice, index);
}
