//! Files of several named tensors: NumPy's `.npz`, and safetensors.

use std::error::Error;
use std::io::Write;

use rawzip::{CompressionMethod, ZipArchive, ZipArchiveWriter, ZipFileHeaderRecord};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};

use crate::{DType, MAX_BYTES, MAX_RANK, Tensor, npy};

/// An error is a clause about the file.
type Result<T, E = Box<dyn Error>> = std::result::Result<T, E>;

const SAFETENSORS_TYPES: [(Dtype, DType); 13] = [
    (Dtype::BOOL, DType::Bool),
    (Dtype::I8, DType::I8),
    (Dtype::I16, DType::I16),
    (Dtype::I32, DType::I32),
    (Dtype::I64, DType::I64),
    (Dtype::U8, DType::U8),
    (Dtype::U16, DType::U16),
    (Dtype::U32, DType::U32),
    (Dtype::U64, DType::U64),
    (Dtype::F16, DType::F16),
    (Dtype::BF16, DType::BF16),
    (Dtype::F32, DType::F32),
    (Dtype::F64, DType::F64),
];

#[derive(Clone, Copy)]
pub enum Archive {
    Npz,
    Safetensors,
}

impl Archive {
    /// The names of its arrays, less `.npy`.
    pub fn keys(self, bytes: &[u8]) -> Result<Vec<String>> {
        match self {
            Self::Npz => npz_keys(bytes),
            Self::Safetensors => safetensors_keys(bytes),
        }
    }

    /// The array of one of its [`Self::keys`].
    pub fn tensor(self, bytes: &[u8], key: &str) -> Result<Tensor> {
        match self {
            Self::Npz => npz_tensor(bytes, key),
            Self::Safetensors => safetensors_tensor(bytes, key),
        }
    }

    /// An error comes with the name of the tensor at fault.
    pub fn encode<'a>(self, tensors: &[(&'a str, &Tensor)]) -> Result<Vec<u8>, (&'a str, String)> {
        for (position, &(name, tensor)) in tensors.iter().enumerate() {
            if tensor.dtype() == DType::String {
                return Err((name, "strings are written as .json".into()));
            }
            if tensors[..position].iter().any(|&(earlier, _)| earlier == name) {
                return Err((
                    name,
                    "another output has that name; write one by its position".into(),
                ));
            }
        }
        let encoded = match self {
            Self::Npz => npz(tensors),
            Self::Safetensors => safetensors(tensors),
        };
        encoded.map_err(|why| (tensors[0].0, why.to_string()))
    }
}

fn npz_key(record: &ZipFileHeaderRecord) -> String {
    let name = String::from_utf8_lossy(record.file_path().as_bytes());
    name.strip_suffix(".npy").unwrap_or(&name).into()
}

fn npz_keys(bytes: &[u8]) -> Result<Vec<String>> {
    ZipArchive::from_slice(bytes)?.entries().map(|record| Ok(npz_key(&record?))).collect()
}

fn npz_tensor(bytes: &[u8], key: &str) -> Result<Tensor> {
    let archive = ZipArchive::from_slice(bytes)?;
    let record = archive.entries().flatten().find(|record| npz_key(record) == key);
    let record = record.expect("the key is one of the archive's");
    let (stored, size) = (archive.get_entry(record.wayfinder())?, record.uncompressed_size_hint());
    if size > MAX_BYTES {
        return Err(format!("the size is over the limit of {} GiB", MAX_BYTES >> 30).into());
    }
    let file = match record.compression_method() {
        CompressionMethod::STORE => Some(stored.data().to_vec()),
        CompressionMethod::DEFLATE => {
            miniz_oxide::inflate::decompress_to_vec_with_limit(stored.data(), size as usize).ok()
        }
        _ => return Err("the compression is not NumPy's".into()),
    };
    let file = file.filter(|file| rawzip::crc32(file) == record.crc32());
    Ok(npy::read(file.ok_or("the data is damaged")?)?)
}

fn npz(tensors: &[(&str, &Tensor)]) -> Result<Vec<u8>> {
    let mut archive = ZipArchiveWriter::new(Vec::new());
    for (name, tensor) in tensors {
        let name = format!("{name}.npy");
        let (mut entry, config) = archive.new_file(name.as_str()).start()?;
        let mut data = config.wrap(&mut entry);
        data.write_all(&npy::write(tensor)?)?;
        let (_, descriptor) = data.finish()?;
        entry.finish(descriptor)?;
    }
    Ok(archive.finish()?)
}

fn safetensors_keys(bytes: &[u8]) -> Result<Vec<String>> {
    Ok(SafeTensors::deserialize(bytes)?.names().into_iter().map(String::from).collect())
}

fn safetensors_tensor(bytes: &[u8], key: &str) -> Result<Tensor> {
    let view = SafeTensors::deserialize(bytes)?.tensor(key)?;
    let Some(&(_, dtype)) = SAFETENSORS_TYPES.iter().find(|(own, _)| *own == view.dtype()) else {
        return Err(format!("the element type {} is not supported", view.dtype()).into());
    };
    if view.shape().len() > MAX_RANK {
        return Err(format!("the rank is over the limit of {MAX_RANK}").into());
    }
    let mut data = view.data().to_vec();
    if dtype == DType::Bool {
        data.iter_mut().for_each(|byte| *byte = (*byte).min(1));
    }
    Ok(Tensor::from_bytes(dtype, view.shape(), data.into()))
}

fn safetensors(tensors: &[(&str, &Tensor)]) -> Result<Vec<u8>> {
    let views = tensors.iter().map(|&(name, tensor)| {
        let dtype = SAFETENSORS_TYPES.iter().find(|(_, own)| *own == tensor.dtype());
        let (dtype, _) = dtype.expect("only strings have no such type");
        Ok((name, TensorView::new(*dtype, tensor.shape().into(), tensor.bytes())?))
    });
    Ok(safetensors::serialize(views.collect::<Result<Vec<_>>>()?, None)?)
}
