//! NumPy's npy files, and SciPy's npz.

use std::io::{self, Write};
use std::path::Path;

use npyz::{DType, WriteOptions, WriterBuilder};
use zip::write::{SimpleFileOptions, ZipWriter};

use super::files::Files;
use crate::dataset::{Dataset, RowWeights, Rows, Weigh};
use crate::error::{IoContext, Result};

fn write_header(out: &mut impl Write, kind: &str, shape: &[u64]) -> io::Result<()> {
    let kind = DType::Plain(kind.parse().map_err(io::Error::other)?);
    WriteOptions::new_header_only().dtype(kind).shape(shape).writer(out).write_header_only().map(drop)
}

impl Files<'_> {
    /// An array of `f32`, whose rows `scan` visits in order.
    pub(super) fn npy(
        &mut self,
        name: &str,
        shape: &[u64],
        scan: impl FnOnce(&mut dyn FnMut(&[f32]) -> Result<()>) -> Result<()>,
    ) -> Result<()> {
        if !self.wants(name.trim_end_matches(".npy")) {
            return Ok(());
        }
        let mut out = self.create(name)?;
        write_header(&mut out.stream, "<f4", shape).doing("write", &out.path)?;
        scan(&mut |rows| {
            self.job.stop_if_asked()?;
            out.stream.write_all(bytemuck::cast_slice(rows)).doing("write", &out.path)
        })?;
        out.finish()
    }

    /// The dataset as `scipy.sparse.load_npz` reads it.
    pub(super) fn npz(&mut self, name: &'static str, dataset: &Dataset, weights: &RowWeights) -> Result<()> {
        if !self.wants(name.trim_end_matches(".npz")) {
            return Ok(());
        }
        let (mut out, shape) = (self.create(name)?, dataset.shape());
        let mut archive = Archive { zip: ZipWriter::new(&mut out.stream), path: &out.path };
        archive.start("format", "|S3", &[])?;
        archive.write(b"csr")?;
        archive.start("shape", "<i8", &[2])?;
        archive.write(&[shape.users, shape.items])?;

        let each_chunk = |write: &mut dyn FnMut(Rows) -> Result<()>| {
            dataset.for_each_chunk(|_, rows| self.job.stop_if_asked().and_then(|()| write(rows)))
        };
        archive.start("indptr", "<i8", &[shape.users + 1])?;
        archive.write(&[0u64])?;
        let mut before = 0;
        each_chunk(&mut |rows| {
            let ends: Vec<_> = rows.starts[1..].iter().map(|&end| before + u64::from(end)).collect();
            before += rows.items.len() as u64;
            archive.write(&ends)
        })?;
        // SciPy would copy unsigned indices, so they are called signed wherever that is true.
        archive.start("indices", if shape.items <= i32::MAX as u64 { "<i4" } else { "<u4" }, &[shape.cells])?;
        each_chunk(&mut |rows| archive.write(rows.items))?;
        archive.start("data", "<f4", &[shape.cells])?;
        let mut own = Vec::new();
        each_chunk(&mut |rows| {
            rows.counts.clone_into(&mut own);
            (0..rows.users()).for_each(|user| weights.weigh_row(rows.row(user).0, &mut own[rows.cells_of(user)]));
            archive.write(&own)
        })?;
        archive.finish()?;
        out.finish()
    }
}

struct Archive<'a, W: Write + io::Seek> {
    zip: ZipWriter<W>,
    path: &'a Path,
}

impl<W: Write + io::Seek> Archive<'_, W> {
    fn start(&mut self, name: &str, kind: &str, shape: &[u64]) -> Result<()> {
        // With no time in it, the same dataset always gives the same bytes.
        let options = SimpleFileOptions::DEFAULT.compression_method(zip::CompressionMethod::Stored).large_file(true);
        self.zip.start_file(format!("{name}.npy"), options).doing("write", self.path)?;
        write_header(&mut self.zip, kind, shape).doing("write", self.path)
    }

    fn finish(self) -> Result<()> {
        self.zip.finish().doing("write", self.path).map(drop)
    }

    fn write<T: bytemuck::Pod>(&mut self, values: &[T]) -> Result<()> {
        self.zip.write_all(bytemuck::cast_slice(values)).doing("write", self.path)
    }
}
