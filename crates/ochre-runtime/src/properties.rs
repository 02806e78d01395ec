//! Lists of properties: names and values in turn, closed by a 0.

use std::fmt::LowerHex;

use crate::{Code, Error, Result};

/// The value of each of `names`. Any other name, or one that comes twice, is the error `invalid`.
pub(crate) fn read<T, const N: usize>(list: &[T], names: [T; N], invalid: Code) -> Result<[Option<T>; N]>
where
    T: Copy + PartialEq + LowerHex,
{
    let mut values = [None; N];
    for &[name, value] in list.as_chunks().0 {
        let Some(index) = names.iter().position(|known| *known == name) else {
            return Err(Error::new(invalid, format_args!("property {name:#x} is not one that this call supports")));
        };
        if values[index].replace(value).is_some() {
            return Err(Error::new(invalid, format_args!("property {name:#x} is given twice")));
        }
    }
    Ok(values)
}
