//! The program's own code, of which there is more than the budget allows for. Each stage runs only a part.

use std::ops::Range;

/// As large as any system's page, and as the stretch that Linux maps around a fault.
const PIECE: usize = 64 << 10;

/// The whole pieces of the segments that are not writable, in the object that holds this function.
fn fixed_ranges() -> Vec<Range<usize>> {
    unsafe extern "C" fn visit(object: *mut libc::dl_phdr_info, _: usize, found: *mut libc::c_void) -> libc::c_int {
        // SAFETY: the loader gives each object's headers, and passes on the pointer from below.
        let (base, headers, found) = unsafe {
            let headers = std::slice::from_raw_parts((*object).dlpi_phdr, (*object).dlpi_phnum.into());
            ((*object).dlpi_addr as usize, headers, &mut *found.cast::<Vec<Range<usize>>>())
        };
        let fixed = headers.iter().filter(|own| own.p_type == libc::PT_LOAD && own.p_flags & libc::PF_W == 0);
        let ranges = fixed.map(|own| base + own.p_vaddr as usize..base + (own.p_vaddr + own.p_filesz) as usize);
        let is_ours = ranges.clone().any(|range| range.contains(&(fixed_ranges as *const ()).addr()));
        if is_ours {
            found.extend(ranges.map(|range| range.start.next_multiple_of(PIECE)..range.end / PIECE * PIECE));
        }
        is_ours.into()
    }
    let mut found = Vec::<Range<usize>>::new();
    // SAFETY: `found` outlives the call, and has the type that `visit` takes it for.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut found).cast()) };
    found
}

/// Lets go of the code, which is mapped again as it is used.
pub(super) fn release() {
    for range in fixed_ranges() {
        // SAFETY: a segment that is not writable is the same as its file, so dropping its pages changes nothing.
        unsafe { libc::madvise(range.start as *mut _, range.len(), libc::MADV_DONTNEED) };
    }
}

/// Gives each piece a mapping of its own.
///
/// The system's cache may hold a newly written file in blocks of up to 2 MiB, and a fault then makes a whole block
/// resident if it lies within one mapping. That added 5 MiB to an import.
pub(super) fn divide() {
    for start in fixed_ranges().into_iter().flat_map(|range| range.step_by(2 * PIECE)) {
        // SAFETY: this only sets a flag, which keeps the piece apart from its neighbours. Code is not dumped anyway.
        unsafe { libc::madvise(start as *mut _, PIECE, libc::MADV_DONTDUMP) };
    }
    release();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_large_mapping_of_the_code_is_left() {
        let program = std::env::current_exe().unwrap();
        let largest = || {
            let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
            let own = maps.lines().filter(|line| line.ends_with(program.to_str().unwrap()) && line.contains(" r-xp "));
            let address = |text| usize::from_str_radix(text, 16).unwrap();
            let bounds = own.map(|line| line.split_once(' ').unwrap().0.split_once('-').unwrap());
            bounds.map(|(start, end)| address(end) - address(start)).max().unwrap()
        };
        assert!(largest() > 2 << 20);
        divide();
        // The last whole piece may be joined to the rest of the segment, which is rounded up to a page.
        assert!(largest() <= 2 * PIECE, "{} bytes are in one mapping", largest());
    }
}
