//! A sorted table from names to bytes, which is searched where it lies. The build script writes it.
//!
//! It holds the number of entries; then, for each and for the end, where the entry starts; then the entries, each a
//! name, a NUL and the value. Numbers are little-endian `u32`s.

#[derive(Clone, Copy)]
pub struct Table<'a>(pub &'a [u8]);

impl<'a> Table<'a> {
    fn number(self, index: usize) -> usize {
        u32::from_le_bytes(self.0.as_chunks().0[index]) as usize
    }

    fn entry(self, index: usize) -> (&'a [u8], &'a [u8]) {
        let entry = &self.0[self.number(1 + index)..self.number(2 + index)];
        let length = entry.iter().take_while(|&&byte| byte != 0).count();
        (&entry[..length], &entry[length + 1..])
    }

    pub fn get(self, name: &str) -> Option<&'a [u8]> {
        let (mut low, mut high) = (0, self.number(0));
        while low < high {
            let middle = low.midpoint(high);
            let (found, value) = self.entry(middle);
            match found.cmp(name.as_bytes()) {
                std::cmp::Ordering::Less => low = middle + 1,
                std::cmp::Ordering::Greater => high = middle,
                std::cmp::Ordering::Equal => return Some(value),
            }
        }
        None
    }

    pub fn names(self) -> impl Iterator<Item = &'a str> {
        (0..self.number(0)).filter_map(move |index| str::from_utf8(self.entry(index).0).ok())
    }
}
