//! What a command requires of an import, in addition to its settings.

use super::{ExcludedUsers, Precedent, Settings};
use crate::dataset::{PrivacyPolicy, Scope};
use crate::error::Result;

/// The settings of an import or a merge, with the constraints of the model that its result is for.
#[derive(Clone, Copy)]
pub(crate) struct ImportRequest<'a> {
    pub settings: &'a Settings,
    /// The preprocessing that the result must have.
    pub precedent: Option<&'a Precedent>,
    /// The policy that every input must follow, and that the result inherits.
    pub policy: Option<&'a PrivacyPolicy>,
    /// Ends the message of a violation of `policy`: how the command can override it.
    pub override_hint: &'a str,
    /// The list of `--exclude-users`, if the caller has loaded it. It may be a pipe, which can be read only once.
    pub excluded_users: Option<&'a ExcludedUsers>,
}

impl<'a> ImportRequest<'a> {
    pub fn new(settings: &'a Settings) -> Self {
        Self { settings, precedent: None, policy: None, override_hint: "", excluded_users: None }
    }

    /// Returns the policy of an `input`, with the flags that this command applies to it.
    pub fn apply_flags(&self, input: PrivacyPolicy) -> PrivacyPolicy {
        let has_entries = self.excluded_users.is_some_and(|list| list.entry_count() > 0);
        input.with_explicit_flags(has_entries || ExcludedUsers::is_waived(self.settings), &self.settings.conditions)
    }

    /// Checks the policy of an `input`, from [`apply_flags`](Self::apply_flags), against the required one.
    pub fn enforce_policy(&self, input: &PrivacyPolicy) -> Result<()> {
        self.policy.map_or(Ok(()), |policy| policy.enforce(input, Scope::Rows, self.override_hint))
    }
}
