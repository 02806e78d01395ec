//! What the short path does not do.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use super::*;

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn a_quick_command_and_its_wait_allocate_nothing_even_after_a_slow_one() {
    let [queue] = queues([&Mock::on_host()], 0);
    let data = buffer(&queue, &[0; 1000]);
    fill(&queue, &data, 0..1000, 1, Order::default()).unwrap();
    queue.finish().unwrap();
    let before = ALLOCATIONS.get();
    fill(&queue, &data, 0..2, 2, Order::default()).unwrap();
    queue.finish().unwrap();
    assert_eq!(ALLOCATIONS.get(), before);
    assert_eq!(read(&queue, &data, &[]).unwrap()[..3], [2, 2, 1]);
}
