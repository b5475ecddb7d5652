//! Failing closed on figures. No comparison should give a NaN or an infinity; if one does, no
//! writer may show it as a pass.

use crate::{Report, Status, TestResult};
use std::borrow::Cow;

const NOT_FINITE: &str = "an error figure is NaN or infinite, so this result can't be trusted; \
                          this is a bug in warpdiff";

impl TestResult {
    /// Whether every error figure is a finite number.
    pub(crate) fn is_finite(&self) -> bool {
        self.max_ulp.is_finite()
            && self.buffers.iter().map(|buffer| &buffer.comparison).all(|found| {
                let elements = found.worst.iter().chain(&found.first).filter_map(|e| e.ulp);
                elements.chain([found.max_ulp, found.mean_signed_ulp]).all(f64::is_finite)
            })
    }

    /// The status that counts: never a green one beside a figure that is not finite.
    pub(crate) fn verdict(&self) -> Status {
        if self.status == Status::Fail || self.is_finite() { self.status } else { Status::Error }
    }

    /// The result as every writer shows it, with its [`verdict`](Self::verdict) and the reason.
    pub(crate) fn checked(&self) -> Cow<'_, Self> {
        if self.is_finite() {
            return Cow::Borrowed(self);
        }
        let message = match &self.message {
            Some(message) => format!("{message}\n{NOT_FINITE}"),
            None => NOT_FINITE.to_owned(),
        };
        Cow::Owned(Self { status: self.verdict(), message: Some(message), ..self.clone() })
    }
}

impl Report {
    /// The report with each result [`checked`](TestResult::checked).
    pub(crate) fn checked(&self) -> Cow<'_, Self> {
        if self.results.iter().all(TestResult::is_finite) {
            return Cow::Borrowed(self);
        }
        let results = self.results.iter().map(|result| result.checked().into_owned()).collect();
        Cow::Owned(Self { results, ..self.clone() })
    }
}
