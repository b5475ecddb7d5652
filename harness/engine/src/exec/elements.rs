//! What each byte of some data is part of.

use super::observed::Observed;
use std::collections::BTreeMap;
use std::ops::Range;
use warpdiff_numerics::Dtype;
use warpdiff_runtime::record::View;
use warpdiff_runtime::types::Layout;

/// What some bytes hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Element {
    Number(Dtype),
    /// Nothing says what.
    Unknown,
    /// Something that is known not to be numbers of one type, such as a pointer or a union.
    Opaque,
    /// The gaps in a struct.
    Padding,
}

/// What each byte of some data holds, as spans with their lengths.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Elements(pub Vec<(Element, u64)>);

impl Elements {
    fn push(&mut self, element: Element, len: u64) {
        match self.0.last_mut() {
            _ if len == 0 => {}
            Some((last, total)) if *last == element => *total += len,
            _ => self.0.push((element, len)),
        }
    }

    /// Adds some bytes of an allocation. A view gives the type from where it points up to the next
    /// one, and the latest view of a place counts.
    pub fn extend(&mut self, run: &Observed, allocation: usize, views: &[View], bytes: Range<u64>) {
        let whole = &run.record.allocations[allocation];
        let variable = whole.symbol.as_ref().and_then(|symbol| run.types.variables.get(symbol));
        let mut layouts = BTreeMap::from([(0, variable)]);
        for view in views {
            let layout = run.types.pointee(view.kernel, view.parameter, view.at);
            let known = layouts.entry(view.offset).or_default();
            *known = layout.or(*known);
        }
        // A kernel that is given `x + 1` says what `x` is too, unless another does.
        let first = layouts.iter().nth(1).and_then(|(at, layout)| Some((*at, (*layout)?)));
        if let Some((_, layout)) = first.filter(|(at, layout)| *at == layout.size) {
            layouts.entry(0).and_modify(|known| *known = known.or(Some(layout)));
        }
        let ends = layouts.keys().skip(1).copied().chain([whole.size.max(bytes.end)]);
        for ((&start, layout), end) in layouts.iter().zip(ends) {
            let part = start.max(bytes.start)..end.min(bytes.end);
            match layout {
                _ if part.is_empty() => {}
                None => self.push(Element::Unknown, part.end - part.start),
                Some(layout) => {
                    self.repeat(layout, end - start, part.start - start..part.end - start)
                }
            }
        }
    }

    /// Adds `part` of an array that has `size` bytes.
    fn repeat(&mut self, layout: &Layout, size: u64, part: Range<u64>) {
        let element = |dtype: Option<Dtype>| dtype.map_or(Element::Opaque, Element::Number);
        if let Some(field) = layout.uniform() {
            return self.push(element(field.dtype), part.end - part.start);
        }
        // It is no array of these, and may be a header with anything after it.
        if !size.is_multiple_of(layout.size) {
            return self.push(Element::Unknown, part.end - part.start);
        }
        let mut at = part.start;
        for base in (part.start / layout.size * layout.size..part.end).step_by(layout.size as usize)
        {
            let mut up_to = |end: u64, element| {
                let end = (base + end).clamp(at, part.end);
                self.push(element, end - at);
                at = end;
            };
            for field in &layout.fields {
                up_to(field.offset, Element::Padding);
                up_to(field.offset + field.len, element(field.dtype));
            }
            up_to(layout.size, Element::Padding);
        }
    }

    /// What both runs say of the same data. Where they disagree, it is not numbers.
    pub fn merge(&self, other: &Self) -> Self {
        let (mut merged, mut theirs) = (Self::default(), other.0.iter().copied());
        let mut open = (Element::Unknown, 0);
        for &(ours, mut len) in &self.0 {
            while len > 0 {
                if open.1 == 0 {
                    open = theirs.next().unwrap_or((Element::Unknown, len));
                }
                let element = match (ours, open.0) {
                    (known, Element::Unknown) | (Element::Unknown, known) => known,
                    (ours, theirs) if ours == theirs => ours,
                    _ => Element::Opaque,
                };
                let shared = len.min(open.1);
                merged.push(element, shared);
                (len, open.1) = (len - shared, open.1 - shared);
            }
        }
        merged
    }

    /// Each span with its bytes. `unknown` is taken for what is not known, and a span that is not
    /// whole numbers is not numbers.
    pub fn spans(&self, unknown: Option<Dtype>) -> impl Iterator<Item = (Element, Range<usize>)> {
        self.0.iter().scan(0, move |at, &(element, len)| {
            let bytes = *at..*at + len as usize;
            *at = bytes.end;
            let element = match (element, unknown) {
                (Element::Unknown, Some(dtype)) => Element::Number(dtype),
                _ => element,
            };
            let is_cut = matches!(element, Element::Number(of) if bytes.len() % of.size() != 0);
            Some((if is_cut { Element::Opaque } else { element }, bytes))
        })
    }

    /// The dtype of it all, if it has one.
    pub fn dtype(&self, unknown: Option<Dtype>) -> Option<Dtype> {
        match Vec::from_iter(self.spans(unknown).take(2))[..] {
            [(Element::Number(dtype), _)] => Some(dtype),
            _ => None,
        }
    }
}
