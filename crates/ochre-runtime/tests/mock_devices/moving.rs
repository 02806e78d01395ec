//! Data follows the commands that need it from one memory to another, and goes no further.

use std::sync::atomic::Ordering::SeqCst;

use ochre_runtime::{Code, Rectangle};

use super::*;

/// Each command follows the one before by its event, on any of six queues of three devices.
fn check_random_commands(seed: u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    let in_order = queues([&Mock::on_host(), &Mock::separate(), &Mock::separate()], 0);
    let all: Vec<_> = in_order.iter().flat_map(|queue| [queue.clone(), another_queue(queue, OUT_OF_ORDER)]).collect();
    let mut model: Vec<u8> = (0..1024).map(|index| index as u8).collect();
    let whole = buffer(&all[0], &model);
    let views = [(0, 1024), (0, 512), (256, 512), (512, 512)];
    let views = views.map(|(origin, size)| (whole.sub_buffer(0, origin, size).unwrap(), origin));
    let mut last = event_of(&[], |order| fill(&all[0], &whole, 0..1, 0, order));
    for step in 0..150 {
        let (queue, (view, origin)) = (&all[random.usize(..all.len())], &views[random.usize(..views.len())]);
        let start = random.usize(..view.size());
        let (range, byte) = (start..random.usize(start + 1..=view.size()), step as u8);
        let in_model = origin + range.start..origin + range.end;
        match random.usize(..6) {
            0 => {
                last = event_of(&[&last], |order| fill(queue, view, range, byte, order));
                model[in_model].fill(byte);
            }
            1 => {
                let (from, to) = (random.usize(..256), 512 + random.usize(..256));
                let size = 1 + random.usize(..256);
                last =
                    event_of(&[&last], |order| queue.copy_buffer((&whole, from), (&views[3].0, to - 512), size, order));
                model.copy_within(from..from + size, to);
            }
            2 => {
                let side = |x| Rectangle { origin: [x, 1, 0], row_pitch: 32, slice_pitch: 0 };
                last = event_of(&[&last], |order| {
                    queue.copy_rectangle((view, side(16)), (view, side(3)), [9, 12, 1], order)
                });
                (1..13).map(|row| origin + 32 * row).for_each(|row| model.copy_within(row + 16..row + 25, row + 3));
            }
            3 => {
                let access = [cl::CL_MAP_WRITE, cl::CL_MAP_WRITE_INVALIDATE_REGION][random.usize(..2)];
                let order = Order { wait_list: [last].into_iter().collect(), event: None, blocking: true };
                let pointer = queue.map_buffer((view, range.start), range.len(), access, order).unwrap();
                // SAFETY: these bytes are mapped.
                let mapped = unsafe { std::slice::from_raw_parts_mut(pointer.cast::<u8>(), range.len()) };
                assert!(access != cl::CL_MAP_WRITE || *mapped == model[in_model.clone()], "seed {seed}, step {step}");
                mapped.fill(byte);
                model[in_model].fill(byte);
                last = event_of(&[], |order| queue.unmap(view, pointer, order));
            }
            4 => {
                let flags = [0, cl::CL_MIGRATE_MEM_OBJECT_HOST][random.usize(..2)];
                last = event_of(&[&last], |order| queue.migrate(vec![view.clone()], flags, order));
            }
            _ => assert_eq!(read(queue, view, &[&last]).unwrap(), model[*origin..][..view.size()], "seed {seed}"),
        }
    }
    for queue in &all {
        assert_eq!(read(queue, &whole, &[&last]).unwrap(), model, "seed {seed}");
    }
}

#[test]
fn random_commands_agree_with_one_plain_array() {
    (0..40).for_each(check_random_commands);
}

#[test]
fn only_stale_bytes_move() {
    let device = Mock::separate();
    let [near, far] = queues([&Mock::on_host(), &device], 0);
    let moved = || device.state.bytes_copied.swap(0, SeqCst);
    let data = buffer(&near, &[1; 1024]);
    let migrate = || far.migrate(vec![data.clone()], 0, Order::default().blocking(1)).unwrap();
    migrate();
    assert_eq!(moved(), 1024);
    migrate();
    assert_eq!((read(&near, &data, &[]).unwrap(), moved()), (vec![1; 1024], 0));

    fill(&far, &data, 100..130, 2, Order::default().blocking(1)).unwrap();
    fill(&near, &data, 120..200, 3, Order::default().blocking(1)).unwrap();
    assert_eq!(moved(), 0);
    assert_eq!(read(&near, &data, &[]).unwrap()[99..121], [[1].as_slice(), &[2; 20], &[3]].concat());
    assert_eq!(moved(), 20);
    migrate();
    assert_eq!(moved(), 80);
}

#[test]
fn a_map_brings_the_data_back_to_the_programs_memory() {
    let [queue] = queues([&Mock::separate()], 0);
    let mut own = [1u8; 8];
    let pointer = own.as_mut_ptr().cast();
    // SAFETY: `own` outlives the commands.
    let data = unsafe { Mem::buffer(queue.context(), &[], cl::CL_MEM_USE_HOST_PTR, 8, pointer) }.unwrap();
    queue.copy_buffer((&data, 0), (&data, 6), 2, Order::default()).unwrap();
    fill(&queue, &data, 2..4, 9, Order::default()).unwrap();
    assert_eq!(queue.map_buffer((&data, 0), 8, cl::CL_MAP_READ, Order::default().blocking(1)), Ok(pointer));
    assert_eq!(own, [1, 1, 9, 9, 1, 1, 1, 1]);
}

#[test]
fn memory_that_only_finished_commands_hold_is_reclaimed_before_an_allocation_fails() {
    let [queue] = queues([&Mock::separate()], 0);
    // SAFETY: there is no host pointer.
    let large = || unsafe { Mem::buffer(queue.context(), &[], 0, Mock::CAPACITY, std::ptr::null_mut()) }.unwrap();
    for byte in 0..3 {
        fill(&queue, &large(), 0..8, byte, Order::default()).unwrap();
    }
    let kept = large();
    fill(&queue, &kept, 0..8, 0, Order::default()).unwrap();
    let refused = fill(&queue, &large(), 0..8, 0, Order::default());
    assert_eq!(refused.unwrap_err().code(), Code::MemObjectAllocationFailure);
}
