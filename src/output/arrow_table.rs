//! Keeping a table in memory, as Arrow's batches.

use std::sync::Arc;

use arrow_array::builder::{ArrayBuilder, Float32Builder, Float64Builder, Int64Builder, LargeStringBuilder};
use arrow_array::{ArrayRef, RecordBatch};

use super::table_file::Content;

/// A batch is cut when it has so many fields, so that no buffer doubles far past its need.
const BATCH_FIELDS: usize = 1 << 20;

enum Column {
    Text(LargeStringBuilder),
    Whole(Int64Builder),
    Real(Float32Builder),
    Precise(Float64Builder),
}

impl Column {
    fn finish(&mut self) -> ArrayRef {
        match self {
            Self::Text(own) => Arc::new(own.finish()),
            Self::Whole(own) => Arc::new(own.finish()),
            Self::Real(own) => Arc::new(own.finish()),
            Self::Precise(own) => Arc::new(own.finish()),
        }
    }
}

pub(super) struct ArrowTable<'a> {
    header: &'a [&'a str],
    columns: Vec<Column>,
    /// Since the last batch.
    fields: usize,
    /// The column of the next one.
    at: usize,
    batches: Vec<RecordBatch>,
}

impl<'a> ArrowTable<'a> {
    pub fn new(header: &'a [&'a str]) -> Self {
        let column = |name: &&str| match Content::of(name) {
            Content::Text => Column::Text(Default::default()),
            Content::Whole => Column::Whole(Default::default()),
            Content::Real => Column::Real(Default::default()),
        };
        Self { header, columns: header.iter().map(column).collect(), fields: 0, at: 0, batches: Vec::new() }
    }

    fn next(&mut self) -> &mut Column {
        self.at += 1;
        &mut self.columns[self.at - 1]
    }

    /// An empty text is a null, in a column of any type.
    pub fn text(&mut self, text: &str) {
        match self.next() {
            Column::Text(own) => own.append_option(Some(text).filter(|text| !text.is_empty())),
            Column::Whole(own) => own.append_null(),
            Column::Real(own) => own.append_null(),
            Column::Precise(own) => own.append_null(),
        }
    }

    pub fn whole(&mut self, number: u64) {
        let Column::Whole(own) = self.next() else { unreachable!("a column's name gives its type") };
        own.append_value(number as i64);
    }

    pub fn real(&mut self, number: f32) {
        let Column::Real(own) = self.next() else { unreachable!("a column's name gives its type") };
        own.append_value(number);
    }

    /// A column has only such numbers, or none.
    pub fn precise(&mut self, number: f64) {
        let column = self.next();
        if matches!(column, Column::Real(own) if own.is_empty()) {
            *column = Column::Precise(Default::default());
        }
        let Column::Precise(own) = column else { unreachable!("a column's numbers are all alike") };
        own.append_value(number);
    }

    pub fn end_row(&mut self) {
        self.fields += std::mem::take(&mut self.at);
        if self.fields >= BATCH_FIELDS {
            self.end_batch();
        }
    }

    fn end_batch(&mut self) {
        let columns = self.header.iter().zip(&mut self.columns).map(|(name, own)| (name, own.finish(), true));
        self.batches.push(RecordBatch::try_from_iter_with_nullable(columns).expect("each row has every field"));
        self.fields = 0;
    }

    pub fn finish(mut self) -> Vec<RecordBatch> {
        self.end_batch();
        self.batches
    }
}
