//! The Public Suffix List.

/// The length of a host's registrable domain, and whether its suffix is on the list.
///
/// The list is code, which the psl crate has every caller compile again. That takes a minute, so this is its only
/// caller, alone in a module that seldom changes.
#[inline(never)]
pub(super) fn look_up(host: &[u8]) -> Option<(usize, bool)> {
    psl::domain(host).map(|domain| (domain.as_bytes().len(), domain.suffix().is_known()))
}
