//! Tensors as nested JSON lists.

use serde_json::Value;

use crate::{DType, MAX_RANK, Scalar, Tensor, TensorError, element_count};

/// The most elements and lists that are written; an empty tensor can have very many lists.
const MAX_WRITTEN: usize = 1 << 28;

/// Reads nested lists, or one bare value, as a tensor of `dtype`.
pub fn read(value: &Value, dtype: DType) -> Result<Tensor, TensorError> {
    let mut shape = Vec::new();
    let mut first = Some(value);
    while let Some(Value::Array(items)) = first {
        shape.push(items.len());
        first = items.first();
    }
    if shape.len() > MAX_RANK {
        return Err(TensorError(format!("its rank is over the limit of {MAX_RANK}")));
    }
    let mut scalars = Vec::new();
    collect(value, &shape, dtype, &mut Vec::new(), &mut scalars)?;
    Ok(Tensor::from_scalars(dtype, &shape, scalars))
}

fn collect(
    value: &Value,
    shape: &[usize],
    dtype: DType,
    at: &mut Vec<usize>,
    scalars: &mut Vec<Scalar>,
) -> Result<(), TensorError> {
    let refuse = |wanted: String| {
        let found = match value {
            Value::Array(items) => format!("a list of {}", items.len()),
            Value::Object(_) => "an object".into(),
            other => format!("{:.60}", other.to_string()),
        };
        let place = if at.is_empty() { "it".into() } else { format!("the item at {at:?}") };
        TensorError(format!("{place} is {found}, where {wanted} is needed"))
    };
    match (value, shape) {
        (Value::Array(items), [size, inner @ ..]) if items.len() == *size => {
            for (index, item) in items.iter().enumerate() {
                at.push(index);
                collect(item, inner, dtype, at, scalars)?;
                at.pop();
            }
        }
        (_, [size, ..]) => return Err(refuse(format!("a list of {size}, like the first,"))),
        _ => scalars.push(scalar(value, dtype).ok_or_else(|| refuse(format!("one {dtype}")))?),
    }
    Ok(())
}

fn scalar(value: &Value, dtype: DType) -> Option<Scalar> {
    let number = match (value, dtype) {
        (Value::String(text), DType::String) => return Some(text.as_bytes().into()),
        (_, DType::String) => return None,
        (&Value::Bool(flag), _) => flag.into(),
        (Value::Number(number), _) => {
            number.as_i128().map(Scalar::Int).or(number.as_f64().map(Scalar::Float))?
        }
        _ => return None,
    };
    number.fits(dtype).then_some(number)
}

/// The text, with a line end.
pub fn write(tensor: &Tensor) -> Result<Vec<u8>, TensorError> {
    let shape = tensor.shape();
    if (0..=shape.len()).any(|rank| element_count(&shape[..rank]) > MAX_WRITTEN) {
        return Err(TensorError(format!("it has over {MAX_WRITTEN} items; use .npy")));
    }
    let mut text = Vec::new();
    nest(tensor, shape, 0, &mut text)?;
    text.push(b'\n');
    Ok(text)
}

/// Writes the `number`th part of the tensor that has `shape`.
fn nest(
    tensor: &Tensor,
    shape: &[usize],
    number: usize,
    text: &mut Vec<u8>,
) -> Result<(), TensorError> {
    if let [size, inner @ ..] = shape {
        text.push(b'[');
        for index in 0..*size {
            text.extend((index > 0).then_some(b','));
            nest(tensor, inner, number * size + index, text)?;
        }
        text.push(b']');
        return Ok(());
    }
    let element = tensor.get(number);
    let value = match &element {
        Scalar::Int(int) if tensor.dtype() == DType::Bool => Some(Value::Bool(*int != 0)),
        Scalar::Int(int) => serde_json::Number::from_i128(*int).map(Value::Number),
        Scalar::Float(float) => serde_json::Number::from_f64(*float).map(Value::Number),
        Scalar::Text(bytes) => str::from_utf8(bytes).ok().map(Value::from),
    };
    let value = value.ok_or_else(|| {
        TensorError(format!("element {number} is {element}, which JSON cannot hold"))
    })?;
    serde_json::to_writer(text, &value).expect("a vector takes any bytes");
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn lists_read_and_write_back() {
        for (value, dtype, shape) in [
            (json!([["a", "é"], ["", "d"]]), DType::String, &[2, 2][..]),
            (json!("word"), DType::String, &[]),
            (json!([[], []]), DType::F32, &[2, 0]),
            (json!([u64::MAX, 0]), DType::U64, &[2]),
            (json!([true, false]), DType::Bool, &[2]),
        ] {
            let tensor = read(&value, dtype).unwrap();
            assert_eq!(tensor.shape(), shape);
            assert_eq!(write(&tensor).unwrap(), format!("{value}\n").as_bytes());
        }
    }

    #[test]
    fn refusals_name_the_item() {
        for (value, dtype, cause) in [
            (json!([["a", "b"], ["c"]]), DType::String, "at [1] is a list of 1"),
            (json!(["a", 7]), DType::String, "at [1] is 7"),
            (json!([1, 300]), DType::U8, "at [1] is 300"),
            (json!({"instances": []}), DType::F32, "an object"),
        ] {
            let error = read(&value, dtype).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
        assert!(write(&Tensor::from_vec(&[], vec![f32::NAN])).is_err());
    }
}
