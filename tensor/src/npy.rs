//! NumPy's `.npy` files, versions 1 to 3, in either byte order and either axis order.

use crate::{DType, MAX_RANK, Tensor, TensorError, element_count, shape_text, strides};

const MAGIC: &[u8] = b"\x93NUMPY";

const TYPE_CODES: [(&str, DType); 12] = [
    ("b1", DType::Bool),
    ("i1", DType::I8),
    ("i2", DType::I16),
    ("i4", DType::I32),
    ("i8", DType::I64),
    ("u1", DType::U8),
    ("u2", DType::U16),
    ("u4", DType::U32),
    ("u8", DType::U64),
    ("f2", DType::F16),
    ("f4", DType::F32),
    ("f8", DType::F64),
];

struct Header {
    dtype: DType,
    big_endian: bool,
    column_major: bool,
    shape: Vec<usize>,
}

pub fn read(mut file: Vec<u8>) -> Result<Tensor, TensorError> {
    let (text, data_start) = header_text(&file)?;
    let Header { dtype, big_endian, column_major, shape } = Header::parse(text)?;
    file.drain(..data_start);
    let expected = element_count(&shape).saturating_mul(dtype.size());
    if file.len() != expected {
        let state = if file.len() < expected { "is cut short" } else { "has bytes to spare" };
        return Err(TensorError(format!(
            "it {state}: {} {dtype} takes {expected} bytes, and it has {}",
            shape_text(&shape),
            file.len()
        )));
    }
    if big_endian {
        file.chunks_exact_mut(dtype.size()).for_each(<[u8]>::reverse);
    }
    if dtype == DType::Bool {
        file.iter_mut().for_each(|byte| *byte = (*byte).min(1));
    }
    let tensor = Tensor::from_bytes(dtype, &shape, file.into());
    Ok(if column_major { row_major(&tensor) } else { tensor })
}

/// NumPy has no bf16, so that is written as f32.
pub fn write(tensor: &Tensor) -> Result<Vec<u8>, TensorError> {
    if tensor.dtype() == DType::BF16 {
        return write(&tensor.convert(DType::F32)?);
    }
    let Some((code, _)) = TYPE_CODES.iter().find(|(_, dtype)| *dtype == tensor.dtype()) else {
        return Err(TensorError("strings are written as .json, not .npy".into()));
    };
    let sizes: String = tensor.shape().iter().map(|size| format!("{size},")).collect();
    let fields = format!("{{'descr': '<{code}', 'fortran_order': False, 'shape': ({sizes}), }}");
    // The format wants the data to start at a multiple of 64 bytes, after a line end.
    let prefix = MAGIC.len() + 4;
    let width = (prefix + fields.len() + 1).next_multiple_of(64) - prefix - 1;
    let header = format!("{fields:width$}\n");
    let length = (header.len() as u16).to_le_bytes();
    Ok([MAGIC, &[1, 0], &length, header.as_bytes(), tensor.bytes()].concat())
}

fn header_text(file: &[u8]) -> Result<(&str, usize), TensorError> {
    let (start, length) = match file.strip_prefix(MAGIC) {
        Some(&[1, _, a, b, ..]) => (10, u16::from_le_bytes([a, b]).into()),
        Some(&[2 | 3, _, a, b, c, d, ..]) => (12, u32::from_le_bytes([a, b, c, d]) as usize),
        _ => return Err(TensorError("it is not a .npy file; write it with numpy.save".into())),
    };
    let text = file.get(start..start + length).and_then(|bytes| str::from_utf8(bytes).ok());
    Ok((text.ok_or_else(damaged_header)?, start + length))
}

fn damaged_header() -> TensorError {
    TensorError("its header is damaged or cut short".into())
}

impl Header {
    /// The text is a Python dictionary with three fixed keys.
    fn parse(text: &str) -> Result<Self, TensorError> {
        let text = text.replace('"', "'").replace(' ', "");
        let after = |key| text.split_once(key).map(|(_, rest)| rest).ok_or_else(damaged_header);
        let descr = after("'descr':")?.split('\'').nth(1).unwrap_or_default();
        let code = descr.trim_start_matches(['<', '>', '|', '=']);
        let plain = after("'descr':'").is_ok();
        let Some(&(_, dtype)) = TYPE_CODES.iter().find(|(known, _)| plain && *known == code) else {
            return Err(TensorError(match code.chars().next() {
                _ if !plain => "it holds records, not a plain array of numbers".into(),
                Some('O') => "it holds pickled Python objects; save an array of numbers".into(),
                Some('U' | 'S') => "it holds strings; give those as a .json list".into(),
                _ => format!("its element type `{descr}` is not supported"),
            }));
        };
        let (sizes, _) = after("'shape':(")?.split_once(')').ok_or_else(damaged_header)?;
        let sizes = sizes.split_terminator(',').map(|size| size.trim_end_matches('L').parse());
        let shape: Vec<usize> = sizes.collect::<Result<_, _>>().map_err(|_| damaged_header())?;
        if shape.len() > MAX_RANK {
            return Err(TensorError(format!("its rank is over the limit of {MAX_RANK}")));
        }
        let column_major = after("'fortran_order':")?.starts_with("True");
        Ok(Self { dtype, big_endian: descr.starts_with('>'), column_major, shape })
    }
}

fn row_major(column_major: &Tensor) -> Tensor {
    let shape = column_major.shape();
    let reversed: Vec<usize> = shape.iter().rev().copied().collect();
    let axes: Vec<_> = reversed.iter().zip(strides(&reversed)).collect();
    let stored_at = |number| {
        let split = |(at, rest), &(size, stride): &(&usize, usize)| {
            (at + rest % size * stride, rest / size)
        };
        axes.iter().fold((0, number), split).0
    };
    column_major.pick(shape, (0..column_major.len()).map(stored_at))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Scalar;

    fn file(header: &str, data: &[u8]) -> Vec<u8> {
        [MAGIC, &[2, 0], &(header.len() as u32).to_le_bytes(), header.as_bytes(), data].concat()
    }

    #[test]
    fn what_is_written_reads_back() {
        for (_, dtype) in TYPE_CODES {
            for shape in [&[][..], &[0, 2], &[3], &[2, 1, 2]] {
                let values = (0..element_count(shape)).map(|i| Scalar::Int(i as i128));
                let tensor = Tensor::from_scalars(dtype, shape, values);
                assert_eq!(read(write(&tensor).unwrap()).unwrap(), tensor);
            }
        }
    }

    #[test]
    fn reads_big_endian_column_major_data() {
        let header = "{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3), }\n";
        let tensor = read(file(header, &[0, 1, 0, 4, 0, 2, 0, 5, 0, 3, 1, 0])).unwrap();
        assert_eq!(tensor, Tensor::from_vec(&[2, 3], vec![1_i16, 2, 3, 4, 5, 256]));
    }

    #[test]
    fn refusals_name_the_cause() {
        let with = |descr: &str, shape: &str| {
            file(
                &format!("{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}}}"),
                &[0; 8],
            )
        };
        for (bytes, cause) in [
            (with("'|O'", "(1,)"), "pickled"),
            (with("'<U2'", "(1,)"), ".json"),
            (with("[('f4', '<f4')]", "(2,)"), "records"),
            (with("'<f4'", "(3,)"), "cut short"),
            (with("'<f4'", "(1,)"), "to spare"),
            (with("'<f4'", "(4294967296, 4294967296, 2)"), "cut short"),
            (with("'<f4'", "(-2,)"), "damaged"),
            (b"PK\x03\x04".to_vec(), "not a .npy"),
        ] {
            let error = read(bytes).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}
